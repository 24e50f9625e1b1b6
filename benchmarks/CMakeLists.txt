find_package(CLI11 2 REQUIRED)
find_package(nlohmann_json 3 REQUIRED)
find_package(yaml-cpp 0.7 REQUIRED)

# Random operands and the host's reference, which the tests use too.
add_library(gemm_trial STATIC gemm/epilogue_check.cpp gemm/host_matrix.cpp gemm/output_check.cpp gemm/reference.cpp
                              gemm/trial.cpp)
target_link_libraries(gemm_trial PUBLIC kernelmill_compiled)
target_include_directories(gemm_trial PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(gemm_trial PRIVATE -O3)

add_executable(kernelmill-gemm gemm/emit.cpp gemm/explain.cpp gemm/files.cpp gemm/flags.cpp gemm/group_flags.cpp
                               gemm/group_stack.cpp gemm/job.cpp gemm/log.cpp gemm/log_commands.cpp gemm/log_profile.cpp
                               gemm/log_tunable_op.cpp gemm/main.cpp gemm/options.cpp gemm/report.cpp gemm/run.cpp
                               gemm/run_groups.cpp)
target_link_libraries(kernelmill-gemm PRIVATE gemm_trial CLI11::CLI11 nlohmann_json::nlohmann_json ${YAML_CPP_LIBRARIES})
# These see every byte of a log.
set_source_files_properties(gemm/log.cpp gemm/log_commands.cpp gemm/log_profile.cpp gemm/log_tunable_op.cpp
                            PROPERTIES COMPILE_OPTIONS -O2)

find_package(benchmark QUIET)
if(benchmark_FOUND AND TARGET kernelmill::llvm)
  add_executable(generation-time generation_time.cpp)
  target_link_libraries(generation-time PRIVATE kernelmill_compiled benchmark::benchmark)
  # The linker may keep this file's copies of inline functions.
  target_compile_options(generation-time PRIVATE -O2)
endif()

add_executable(tile-programs tile_programs.cpp)
target_link_libraries(tile-programs PRIVATE kernelmill_compiled CLI11::CLI11)

add_executable(short-dimensions short_dimensions.cpp)
target_link_libraries(short-dimensions PRIVATE kernelmill_compiled)

add_executable(warm-launch warm_launch.cpp)
target_link_libraries(warm-launch PRIVATE kernelmill_compiled ${CMAKE_DL_LIBS})
target_compile_options(warm-launch PRIVATE -O2)

find_package(CUDAToolkit 12 QUIET)
if(TARGET CUDA::cublas AND TARGET kernelmill::cuda)
  add_executable(versus-cublas versus_cublas.cpp)
  target_link_libraries(versus-cublas PRIVATE kernelmill_compiled CLI11::CLI11 CUDA::cublas CUDA::cublasLt
                                              CUDA::cudart_static)
  target_compile_options(versus-cublas PRIVATE -O1)
  add_executable(fused-layers fused_layers.cpp)
  target_link_libraries(fused-layers PRIVATE kernelmill_compiled CUDA::cudart_static)
  add_executable(model-kernels model_kernels.cpp)
  target_link_libraries(model-kernels PRIVATE kernelmill_compiled CLI11::CLI11 CUDA::cudart_static)
  add_executable(tuning-gain tuning_gain.cpp)
  target_link_libraries(tuning-gain PRIVATE kernelmill_compiled CUDA::cudart_static)
  add_executable(bandwidth bandwidth.cpp)
  target_link_libraries(bandwidth PRIVATE kernelmill_compiled CLI11::CLI11 CUDA::cudart_static)
endif()

find_package(OpenBLAS CONFIG QUIET)
if(OpenBLAS_FOUND AND TARGET kernelmill::llvm)
  add_executable(emulator-speed emulator_speed.cpp)
  target_include_directories(emulator-speed SYSTEM PRIVATE ${OpenBLAS_INCLUDE_DIRS})
  target_link_libraries(emulator-speed PRIVATE kernelmill_compiled ${OpenBLAS_LIBRARIES})
  target_compile_options(emulator-speed PRIVATE -O2)
endif()

if(TARGET kernelmill::llvm)
  add_executable(modelled-loops modelled_loops.cpp)
  target_link_libraries(modelled-loops PRIVATE kernelmill_compiled CLI11::CLI11)
  add_executable(modelled-layers modelled_layers.cpp)
  target_link_libraries(modelled-layers PRIVATE kernelmill_compiled CLI11::CLI11)
endif()
