file(GLOB sources CONFIGURE_DEPENDS *.cpp)
kernelmill_add_test(blas ${sources})
target_link_libraries(test-blas PRIVATE gemm_trial ${CMAKE_DL_LIBS})
