file(GLOB sources CONFIGURE_DEPENDS *.cpp)
kernelmill_add_test(expr ${sources})
# These run for each node and each input.
kernelmill_optimize(-O1 interpreter.cpp reference.cpp rules.cpp)
