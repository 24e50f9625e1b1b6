// The float operations of the vector ALU that take more than a line. All work on doubles; `bits` is the width of the
// instruction's type. They follow the pseudocode in the CDNA3 ISA guide.
#pragma once

#include <kernelmill/emulator/bits.hpp>
#include <kernelmill/emulator/number.hpp>

#include <numbers>

namespace kernelmill::emulator::detail {

/// A result, and a bit for the instruction's second, scalar destination.
template <class Value>
struct flagged {
    Value value;
    bool flag;
};

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// a * b + c for sources of at most 32 bits. The product is exact, and the sum is rounded to odd, so that rounding
/// it again to a narrower type gives what rounding once would.
inline double narrow_fma(double a, double b, double c) {
    double const product = a * b;
    double const sum = product + c;
    double const c_in_sum = sum - product;
    double const lost = (product - (sum - c_in_sum)) + (c - c_in_sum);
    auto const bits = std::bit_cast<word>(sum);
    if (!(lost < 0 || lost > 0) || (bits & 1U) != 0) {
        return sum;
    }
    return std::bit_cast<double>((lost > 0) == (sum > 0) ? bits + 1 : bits - 1);
}

/// A NaN loses, and -0 is below +0.
inline double least_of(double a, double b) { return std::isnan(b) || a < b || (a == b && std::signbit(a)) ? a : b; }
inline double greatest_of(double a, double b) { return std::isnan(b) || a > b || (a == b && !std::signbit(a)) ? a : b; }

inline double median_of(double a, double b, double c) {
    if (std::isnan(a) || std::isnan(b) || std::isnan(c)) {
        return least_of(least_of(a, b), c);
    }
    return greatest_of(least_of(a, b), least_of(greatest_of(a, b), c));
}

inline integer truncated(double value) {
    return std::isnan(value) ? 0 : static_cast<integer>(std::clamp(value, -0x1p62, 0x1p62));
}

/// Whatever the rounding mode.
inline double nearest_integer(double value) {
    return std::isinf(value) ? value : std::copysign(value - std::remainder(value, 1.0), value);
}

inline int fraction_bits_of(word bits) { return bits == 16 ? 10 : bits == 32 ? 23 : 52; }

inline double fraction_of(double value, word bits) {
    return std::min(value - std::floor(value), 1 - power_of_two(-1 - fraction_bits_of(bits)));
}

inline integer binary_exponent(double value) { return std::isfinite(value) && value != 0 ? std::ilogb(value) + 1 : 0; }

inline double sine_of_turns(double turns) {
    double const reduced = std::remainder(turns, 1.0);
    return std::abs(reduced) == 0.5 ? 0 : std::sin(2 * std::numbers::pi * reduced);
}

/// The classes, from bit 0: signalling and quiet NaN, then -infinity, -normal, -subnormal, -0 and their mirror images.
inline bool is_in_class(word value, word classes, word bits) {
    int const fraction_bits = fraction_bits_of(bits);
    word const magnitude = value & low_bits(static_cast<int>(bits) - 1);
    word const infinity = low_bits(static_cast<int>(bits) - 1) & ~low_bits(fraction_bits);
    if (magnitude > infinity) {
        return (classes >> (value >> (fraction_bits - 1) & 1U) & 1U) != 0;
    }
    unsigned const rank = magnitude == 0 ? 0 : magnitude >> fraction_bits == 0 ? 1 : magnitude < infinity ? 2 : 3;
    return (classes >> (magnitude != value ? 5 - rank : 6 + rank) & 1U) != 0;
}

/// How the division helpers keep their steps clear of underflow and overflow.
struct division_limits {
    int scale;
    int widest_ratio;
    int bias;
    int fraction_bits;

    explicit division_limits(word bits)
        : scale(bits == 64 ? 128 : 64), widest_ratio(bits == 64 ? 768 : 96), bias(bits == 64 ? 1023 : 127),
          fraction_bits(fraction_bits_of(bits)) {}

    int exponent_field(double value) const {
        return std::isfinite(value) ? std::max(std::ilogb(value), -bias) + bias : 2 * bias + 1;
    }
    bool is_subnormal(double value) const { return std::abs(value) < power_of_two(1 - bias); }
};

/// `value` is the numerator or the denominator. The flag says that the quotient must be scaled back.
inline flagged<double> scale_for_division(double value, double denominator, double numerator, word bits) {
    division_limits const limits(bits);
    double const raised = std::ldexp(value, limits.scale);
    double const lowered = std::ldexp(value, -limits.scale);
    if (numerator == 0 || denominator == 0) {
        return {not_a_number, false};
    }
    if (limits.exponent_field(numerator) - limits.exponent_field(denominator) >= limits.widest_ratio) {
        return {value == denominator ? raised : value, true};
    }
    if (limits.is_subnormal(denominator)) {
        return {raised, false};
    }
    bool const tiny_quotient = limits.is_subnormal(numerator / denominator);
    if (limits.is_subnormal(1 / denominator)) {
        return {!tiny_quotient || value == denominator ? lowered : value, tiny_quotient};
    }
    if (tiny_quotient) {
        return {value == numerator ? raised : value, true};
    }
    return {limits.exponent_field(numerator) <= limits.fraction_bits + 1 ? raised : value, false};
}

inline double fma_for_division(double a, double b, double c, word scaled, word bits) {
    int const scale = scaled == 0 ? 0 : std::abs(c) >= 2 ? division_limits(bits).scale : -division_limits(bits).scale;
    if (bits != 64) {
        return std::ldexp(narrow_fma(a, b, c), scale);
    }
    return scale == 0 ? std::fma(a, b, c) : static_cast<double>(std::ldexp(std::fmal(a, b, c), scale));
}

inline double fix_quotient(double quotient, double denominator, double numerator, word bits) {
    double const exact = numerator / denominator;
    if (!std::isfinite(numerator) || !std::isfinite(denominator) || numerator == 0 || denominator == 0) {
        return exact;
    }
    division_limits const limits(bits);
    if (limits.exponent_field(numerator) - limits.exponent_field(denominator) < -limits.bias - limits.fraction_bits) {
        return std::copysign(0.0, exact);
    }
    return std::copysign(std::isnan(quotient) ? std::numeric_limits<double>::infinity() : quotient, exact);
}

} // namespace kernelmill::emulator::detail
