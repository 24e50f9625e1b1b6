# Each file is a program, example-<file>, that checks its own result. The tests run them all.
file(GLOB examples CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS examples)
  cmake_path(GET source STEM name)
  add_executable(example-${name} ${source})
  target_link_libraries(example-${name} PRIVATE kernelmill_compiled)
  add_test(NAME example-${name} COMMAND example-${name})
endforeach()

set_tests_properties(example-mxfp4_layer PROPERTIES SKIP_REGULAR_EXPRESSION "gfx950 needs LLVM")

# These work through millions of weights on the host.
target_compile_options(example-mxfp4_layer PRIVATE -O2)
target_compile_options(example-linear_layer PRIVATE -O2)

# Those in hip_memory and ahead_of_time need an AMD GPU, so tests/hip runs them against its stand-in.
add_subdirectory(check_clang_kernel)
add_subdirectory(decoder)
