# Each folder is one doctest program, test-<folder>, unless it has a CMakeLists.txt of its own.
find_package(doctest REQUIRED)

add_library(test_main STATIC main.cpp)
target_link_libraries(test_main PUBLIC doctest::doctest kernelmill_compiled)
target_compile_definitions(test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
# doctest's macros use __COUNTER__.
target_compile_options(test_main PUBLIC "$<$<CXX_COMPILER_ID:Clang>:-Wno-unknown-warning-option;-Wno-c2y-extensions>")
target_include_directories(test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

# Each edit of a header would rebuild every test, so this goes with the quick first build.
if(KERNELMILL_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  file(CONFIGURE OUTPUT headers.cpp CONTENT "")
  add_library(test_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/headers.cpp)
  target_link_libraries(test_headers PRIVATE test_main)
  target_precompile_headers(test_headers PRIVATE <kernelmill/kernelmill.hpp> <doctest/doctest.h> <filesystem> <fstream>
                            <random>)
endif()

# For sources whose own loops take most of a test's time. The precompiled header is for -O0.
function(kernelmill_optimize level)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS ${level} SKIP_PRECOMPILE_HEADERS ON)
endfunction()

function(kernelmill_add_test name)
  add_executable(test-${name} ${ARGN})
  target_link_libraries(test-${name} PRIVATE test_main)
  if(TARGET test_headers)
    target_precompile_headers(test-${name} REUSE_FROM test_headers)
  endif()
  add_test(NAME ${name} COMMAND test-${name})
endfunction()

file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
if(NOT TARGET kernelmill::llvm)
  list(REMOVE_ITEM folders amdgpu emulator toolchain)
endif()
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  elseif(sources)
    kernelmill_add_test(${folder} ${sources})
  endif()
endforeach()
