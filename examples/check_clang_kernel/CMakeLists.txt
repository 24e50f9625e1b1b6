find_program(KERNELMILL_CLANG clang-22)
if(NOT KERNELMILL_CLANG OR NOT TARGET kernelmill::llvm)
  message(STATUS "SKIPPED example-check_clang_kernel: it needs clang-22 and LLVM's libraries")
  return()
endif()

set(object ${CMAKE_CURRENT_BINARY_DIR}/reverse.hsaco)
add_custom_command(
  OUTPUT ${object}
  COMMAND ${KERNELMILL_CLANG} -x hip -O3 --offload-arch=gfx942 --offload-device-only --no-gpu-bundle-output
          -nogpuinc -nogpulib ${CMAKE_CURRENT_SOURCE_DIR}/reverse.hip -o ${object}
  DEPENDS reverse.hip)

add_executable(example-check_clang_kernel main.cpp ${object})
target_link_libraries(example-check_clang_kernel PRIVATE kernelmill_compiled)
target_compile_definitions(example-check_clang_kernel PRIVATE CODE_OBJECT="${object}")
add_test(NAME example-check_clang_kernel COMMAND example-check_clang_kernel)
