// Checks that an expression throws km::error, with the given text in its message.
#pragma once

#include <kernelmill/support/error.hpp>

#include <doctest/doctest.h>

#define CHECK_REFUSED(expression, text) CHECK_THROWS_WITH_AS(expression, doctest::Contains(text), kernelmill::error)
