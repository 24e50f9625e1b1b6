find_package(Python3 REQUIRED)
add_test(NAME layers COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/check_layers.py
                             ${PROJECT_SOURCE_DIR}/include/kernelmill)
