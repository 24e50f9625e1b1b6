# What the project's own programs share: warnings, and one separately compiled copy of the library.
option(KERNELMILL_UNITY_BUILD "Compile the library in a few large units: a quicker first build, slower edits" OFF)
set(KERNELMILL_OPTIMIZATION -O2 CACHE STRING "How the library is optimised")

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wpedantic -Werror -Wno-missing-field-initializers)

# Users compile <kernelmill/source.hpp> as one unit. Here each .ipp file is a unit, so that an edit rebuilds little.
file(GLOB_RECURSE definitions CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.ipp)
if(NOT TARGET kernelmill::llvm)
  list(FILTER definitions EXCLUDE REGEX "kernelmill/(toolchain|emulator|runtime/emulated)/")
endif()
foreach(component IN ITEMS hip cuda)
  if(NOT TARGET kernelmill::${component})
    list(FILTER definitions EXCLUDE REGEX "kernelmill/runtime/${component}/")
  endif()
endforeach()
set_source_files_properties(${definitions} PROPERTIES LANGUAGE CXX)
add_library(kernelmill_compiled STATIC ${definitions})
target_link_libraries(kernelmill_compiled PUBLIC kernelmill::kernelmill)
target_compile_definitions(kernelmill_compiled PUBLIC KERNELMILL_SEPARATE_COMPILATION)
target_compile_options(kernelmill_compiled PRIVATE ${KERNELMILL_OPTIMIZATION})
set_target_properties(kernelmill_compiled PROPERTIES UNITY_BUILD ${KERNELMILL_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 20)

# For lint, and built only on request: each header alone, and the whole library as users compile it.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.hpp)
list(FILTER headers EXCLUDE REGEX "kernelmill/source.hpp$")
add_library(kernelmill_headers INTERFACE)
target_sources(kernelmill_headers INTERFACE FILE_SET HEADERS BASE_DIRS ${PROJECT_SOURCE_DIR}/include FILES ${headers})
target_link_libraries(kernelmill_headers INTERFACE kernelmill::kernelmill)
target_compile_definitions(kernelmill_headers INTERFACE KERNELMILL_SEPARATE_COMPILATION)
set_target_properties(kernelmill_headers PROPERTIES VERIFY_INTERFACE_HEADER_SETS ON)

file(CONFIGURE OUTPUT kernelmill_source.cpp CONTENT "#include <kernelmill/source.hpp>\n")
add_library(kernelmill_source OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/kernelmill_source.cpp)
target_link_libraries(kernelmill_source PRIVATE kernelmill_headers)
