find_package(nlohmann_json 3 REQUIRED)
find_program(KERNELMILL_PTXAS ptxas HINTS ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)

kernelmill_add_test(client client.cpp groups.cpp logs.cpp)
target_link_libraries(test-client PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(test-client PRIVATE PTXAS_PATH="$<$<BOOL:${KERNELMILL_PTXAS}>:${KERNELMILL_PTXAS}>")
add_dependencies(test-client kernelmill-gemm)
