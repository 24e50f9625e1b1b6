# The stand-in's functions are in the program, so they come before the real runtime's.
if(TARGET kernelmill::hip)
  kernelmill_add_test(hip driver.cpp stand_in.cpp)
  target_link_libraries(test-hip PRIVATE gemm_trial)
endif()
