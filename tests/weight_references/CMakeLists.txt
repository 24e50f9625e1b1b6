# Opt-in: see references.cpp.
kernelmill_add_test(weight_references references.cpp)
target_compile_definitions(test-weight_references PRIVATE KERNELMILL_CASES_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/cases.py")
set_tests_properties(weight_references PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED.*set KERNELMILL_WEIGHT_REFERENCES")
