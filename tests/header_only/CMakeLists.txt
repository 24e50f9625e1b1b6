# Programs built as a user builds them, with no separately compiled library.
function(add_header_only_test name library)
  add_executable(test-${name} ${ARGN})
  target_link_libraries(test-${name} PRIVATE ${library})
  # clang-tidy reads the library once, through source.hpp, and these files through the last target here.
  set_target_properties(test-${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_test(NAME ${name} COMMAND test-${name})
endfunction()

add_header_only_test(header_only kernelmill::kernelmill main.cpp second_unit.cpp)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -ffast-math)
# The program then starts with subnormals flushed.
target_link_options(test-header_only PRIVATE -ffast-math)
add_header_only_test(core_only kernelmill::core core_only.cpp)

# Without optimisation, every function that a unit can reach has a symbol.
add_library(core_product OBJECT product.cpp)
target_link_libraries(core_product PRIVATE kernelmill::core)
add_library(nvidia_only OBJECT nvidia_only.cpp)
target_link_libraries(nvidia_only PRIVATE kernelmill::core)
add_library(one_target OBJECT one_target.cpp)
target_link_libraries(one_target PRIVATE kernelmill::core)
set_target_properties(core_product nvidia_only one_target PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
set_source_files_properties(core_only.cpp product.cpp nvidia_only.cpp one_target.cpp PROPERTIES COMPILE_OPTIONS -O0)
add_test(NAME matrix_symbols
         COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DSUM=$<TARGET_OBJECTS:test-core_only>
                 -DPRODUCT=$<TARGET_OBJECTS:core_product> -DNVIDIA_ONLY=$<TARGET_OBJECTS:nvidia_only>
                 -DONE_TARGET=$<TARGET_OBJECTS:one_target>
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/matrix_symbols.cmake)

# These compile small programs themselves, with the build's compiler and with clang 22 if it is there.
find_program(clang clang++-22 NO_CACHE)
set(compilers ${CMAKE_CXX_COMPILER})
if(clang AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  list(APPEND compilers ${clang})
endif()
foreach(name IN ITEMS fast_math mixed_units)
  add_test(NAME ${name}
           COMMAND ${CMAKE_COMMAND} "-DCOMPILERS=${compilers}" -DWORK=${CMAKE_CURRENT_BINARY_DIR}/${name}
                   "-DFOLDERS=$<TARGET_PROPERTY:kernelmill_core,INTERFACE_INCLUDE_DIRECTORIES>"
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cmake)
endforeach()

add_library(definition_only OBJECT definition_only.cpp)
target_link_libraries(definition_only PRIVATE kernelmill::core)

add_library(header_only_for_lint OBJECT EXCLUDE_FROM_ALL core_only.cpp fast_math.cpp main.cpp nvidia_only.cpp
                                                         one_target.cpp product.cpp second_unit.cpp)
target_link_libraries(header_only_for_lint PRIVATE kernelmill_headers)
