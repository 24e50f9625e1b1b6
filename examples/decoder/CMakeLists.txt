find_package(CLI11 2 REQUIRED)
find_package(nlohmann_json 3 REQUIRED)

add_executable(example-decoder main.cpp)
target_link_libraries(example-decoder PRIVATE kernelmill_compiled CLI11::CLI11 nlohmann_json::nlohmann_json)
# It copies gigabytes of weights on the host.
target_compile_options(example-decoder PRIVATE -O2)
add_test(NAME example-decoder COMMAND example-decoder)
