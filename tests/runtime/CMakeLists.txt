file(GLOB sources CONFIGURE_DEPENDS *.cpp)
kernelmill_add_test(runtime ${sources})

find_path(KERNELMILL_CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include)
if(KERNELMILL_CUDA_INCLUDE_DIR)
  target_include_directories(test-runtime SYSTEM PRIVATE ${KERNELMILL_CUDA_INCLUDE_DIR})
endif()
