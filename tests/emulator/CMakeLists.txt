# The emulator's tests, and the kernels that clang compiles for them: optimised, and not, which brings calls and spills.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
kernelmill_add_test(emulator ${sources})
target_link_libraries(test-emulator PRIVATE llvm_tools)
target_compile_definitions(test-emulator PRIVATE KERNELMILL_TRITON_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/triton_gemms.py")

target_compile_options(test-emulator PRIVATE -ffp-contract=off)

find_program(KERNELMILL_CLANG clang-22)
if(KERNELMILL_CLANG)
  file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*)
  set(flags_optimised -O3 -mllvm -amdgpu-kernarg-preload-count=4)
  set(flags_plain -O0 -mcode-object-version=5)
  foreach(processor IN ITEMS gfx90a gfx942 gfx950 gfx1100 gfx1151 gfx1201 gfx1250)
    foreach(level IN ITEMS optimised plain)
      set(object ${CMAKE_CURRENT_BINARY_DIR}/${processor}-${level}.hsaco)
      add_custom_command(
        OUTPUT ${object}
        COMMAND ${KERNELMILL_CLANG} -x hip -std=c++20 --offload-arch=${processor} --offload-device-only
                --no-gpu-bundle-output -nogpuinc -nogpulib -ffp-contract=off ${flags_${level}}
                ${CMAKE_CURRENT_SOURCE_DIR}/kernels/kernels.hip -o ${object}
        DEPENDS ${kernel_sources})
      target_sources(test-emulator PRIVATE ${object})
    endforeach()
  endforeach()
  target_compile_definitions(test-emulator PRIVATE KERNELMILL_CLANG_OBJECTS="${CMAKE_CURRENT_BINARY_DIR}")
else()
  target_compile_definitions(test-emulator PRIVATE KERNELMILL_CLANG_OBJECTS="")
endif()
