#include <kernelmill/numeric/narrow_float.hpp>

#include <doctest/doctest.h>

#include <cmath>
#include <limits>

namespace km = kernelmill;

namespace {

template <class T>
constexpr int fraction_bits = std::is_same_v<T, km::f16> ? 10 : 7;

template <class T>
constexpr int infinity_code = 0x7fff >> fraction_bits<T> << fraction_bits<T>;

/// The value of a positive code by the formula of IEEE 754. For infinity's code it is the power of two that overflows.
template <class T>
double value_of(int code) {
    int const bias = (1 << (14 - fraction_bits<T>)) - 1;
    int const exponent = code >> fraction_bits<T>;
    double const fraction = std::ldexp(code % (1 << fraction_bits<T>), -fraction_bits<T>);
    return exponent == 0 ? std::ldexp(fraction, 1 - bias) : std::ldexp(1 + fraction, exponent - bias);
}

} // namespace

TEST_CASE_TEMPLATE("every code converts exactly, and every midpoint rounds to even", T, km::f16, km::bf16) {
    for (int code = 0; code < infinity_code<T>; ++code) {
        double const value = value_of<T>(code);
        double const midpoint = (value + value_of<T>(code + 1)) / 2;
        REQUIRE(double{T::from_bits(code)} == value);
        REQUIRE(double{T::from_bits(code | 0x8000)} == -value);
        REQUIRE(T{-value}.bits() == (code | 0x8000));
        REQUIRE(T{midpoint}.bits() == code + code % 2);
        REQUIRE(T{std::nextafter(midpoint, 0.0)}.bits() == code);
        REQUIRE(T{std::nextafter(midpoint, 1e300)}.bits() == code + 1);
    }
}

TEST_CASE_TEMPLATE("NaN stays NaN, and what is too large becomes infinite", T, km::f16, km::bf16) {
    CHECK(std::isnan(float{T{std::numeric_limits<float>::quiet_NaN()}}));
    CHECK(float{T{1e300}} == std::numeric_limits<float>::infinity());
    CHECK(float{T{-std::numeric_limits<double>::infinity()}} == -std::numeric_limits<float>::infinity());
    CHECK(T{1e-300}.bits() == 0);
}
