find_package(Python3 REQUIRED)
add_test(NAME manual COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/check_manual.py ${PROJECT_SOURCE_DIR})

if(NOT TARGET example-check_clang_kernel)
  message(STATUS "SKIPPED the manual's snippets: they need clang and LLVM's libraries")
  return()
endif()
# While configuring, so that the linter finds them too.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages} snippets.py)
execute_process(COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/snippets.py ${PROJECT_SOURCE_DIR}
                        ${CMAKE_CURRENT_BINARY_DIR}/snippets COMMAND_ERROR_IS_FATAL ANY)

kernelmill_add_test(snippets snippets.cpp)
target_include_directories(test-snippets SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/snippets)
target_compile_definitions(test-snippets
                           PRIVATE CODE_OBJECT="${PROJECT_BINARY_DIR}/examples/check_clang_kernel/reverse.hsaco")
add_dependencies(test-snippets example-check_clang_kernel)
