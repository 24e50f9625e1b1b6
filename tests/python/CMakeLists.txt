if(NOT TARGET kernelmill_python)
  set(reason "KERNELMILL_PYTHON names no Python with PyTorch, transformers, nanobind and pytest")
  add_test(NAME python COMMAND ${CMAKE_COMMAND} -E echo
                               "SKIPPED the PyTorch package: ${reason}. ./dev test makes one if micromamba is installed")
  set_tests_properties(python PROPERTIES SKIP_REGULAR_EXPRESSION SKIPPED)
  return()
endif()
add_test(NAME python COMMAND ${KERNELMILL_PYTHON} -m pytest ${CMAKE_CURRENT_SOURCE_DIR})
set_property(TEST python PROPERTY ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python
                                              KERNELMILL_DECODER=$<TARGET_FILE:example-decoder>)
