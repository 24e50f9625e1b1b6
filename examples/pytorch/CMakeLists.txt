# The operator is a shared library with a C interface, so it needs none of PyTorch's headers.
find_path(KERNELMILL_DLPACK_INCLUDE_DIR dlpack/dlpack.h)
if(NOT KERNELMILL_DLPACK_INCLUDE_DIR OR NOT TARGET kernelmill::cuda)
  message(STATUS "SKIPPED example-pytorch: it needs DLPack's header (libdlpack-dev) and kernelmill::cuda")
  return()
endif()
add_library(example-pytorch MODULE EXCLUDE_FROM_ALL swiglu.cpp)
target_link_libraries(example-pytorch PRIVATE kernelmill::cuda)
target_include_directories(example-pytorch SYSTEM PRIVATE ${KERNELMILL_DLPACK_INCLUDE_DIR})
set_target_properties(example-pytorch PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
                                                 EXPORT_COMPILE_COMMANDS OFF)

add_library(pytorch_for_lint OBJECT EXCLUDE_FROM_ALL swiglu.cpp)
target_link_libraries(pytorch_for_lint PRIVATE kernelmill_headers)
target_include_directories(pytorch_for_lint SYSTEM PRIVATE ${KERNELMILL_DLPACK_INCLUDE_DIR})
