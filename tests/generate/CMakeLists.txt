kernelmill_add_test(generate random_kernels.cpp)
# Most of its time goes to the host's reference.
target_compile_options(test-generate PRIVATE -O2)
