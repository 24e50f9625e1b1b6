# The cases are checked with the build's compiler, and with the other family's if it is installed.
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  find_program(KERNELMILL_OTHER_COMPILER NAMES clang++-22 clang++)
else()
  find_program(KERNELMILL_OTHER_COMPILER NAMES g++)
endif()

set(folders "$<TARGET_PROPERTY:kernelmill_core,INTERFACE_INCLUDE_DIRECTORIES>")
set(flags -std=c++20 -DKERNELMILL_SEPARATE_COMPILATION "-I$<JOIN:${folders},$<SEMICOLON>-I>")

function(add_compile_errors name compiler)
  add_test(NAME ${name} COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/check.py ${compiler} "${flags}"
           COMMAND_EXPAND_LISTS)
endfunction()

add_compile_errors(compile_errors ${CMAKE_CXX_COMPILER})
if(KERNELMILL_OTHER_COMPILER)
  add_compile_errors(compile_errors_other_compiler ${KERNELMILL_OTHER_COMPILER})
else()
  add_test(NAME compile_errors_other_compiler COMMAND ${CMAKE_COMMAND} -E echo "SKIPPED: needs both g++ and clang++")
  set_tests_properties(compile_errors_other_compiler PROPERTIES SKIP_REGULAR_EXPRESSION SKIPPED)
endif()
