# What the project's own programs share: warnings, and one separately compiled copy of the library.
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wpedantic -Werror -Wno-missing-field-initializers)

# Users compile <kernelmill/source.hpp> as one unit. Here each .ipp file is a unit, so that an edit rebuilds little;
# CMAKE_UNITY_BUILD joins them, for a quicker first build.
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
target_compile_options(kernelmill_compiled PRIVATE -O2)
