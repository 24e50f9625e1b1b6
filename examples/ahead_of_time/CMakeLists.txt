# A project of its own: the build makes code objects with LLVM, and the program that it ships needs only HIP.
cmake_minimum_required(VERSION 3.25)
project(ahead_of_time LANGUAGES CXX)
find_package(kernelmill CONFIG REQUIRED COMPONENTS llvm hip)

add_executable(ahead-generate generate.cpp)
target_link_libraries(ahead-generate PRIVATE kernelmill::llvm)
kernelmill_add_code_objects(ahead-kernels GENERATOR ahead-generate DIRECTORY kernels TARGETS gfx942 gfx950)

add_executable(ahead-run run.cpp)
target_link_libraries(ahead-run PRIVATE kernelmill::hip)
