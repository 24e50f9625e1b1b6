// Floats of 8 bits and fewer, held as their codes, with exact conversions on the host. The formats are those of the OCP
// specifications "8-bit Floating Point" and "Microscaling Formats" 1.0; the fnuz ones are gfx942's.
#pragma once

#include <kernelmill/numeric/narrow_float.hpp>

#include <bit>
#include <concepts>
#include <cstdint>
#include <limits>

namespace kernelmill {

namespace detail {

constexpr double power_of_two(int exponent) {
    return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52U);
}

/// Of a number that is not negative. Zero and the subnormals give -1023, and what is not finite 1024.
constexpr int exponent_of(double size) { return static_cast<int>(std::bit_cast<std::uint64_t>(size) >> 52U) - 1023; }

constexpr double size_of(double value) {
    return std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) << 1U >> 1U);
}

/// Which codes are not finite numbers: all of the top exponent, the top code, that of minus zero, or none.
enum class specials : std::uint8_t { ieee, top_is_nan, minus_zero_is_nan, none };

struct small_format {
    int exponent_bits = 0;
    int fraction_bits = 0;
    int bias = 0;
    specials reserved = specials::none;

    constexpr unsigned sign() const { return 1U << (exponent_bits + fraction_bits); }
    constexpr unsigned largest() const {
        return sign() - 1 -
               (reserved == specials::ieee         ? 1U << fraction_bits
                : reserved == specials::top_is_nan ? 1
                                                   : 0);
    }
    constexpr int top_exponent() const { return static_cast<int>(largest() >> fraction_bits) - bias; }
    /// Zero if it has none.
    constexpr unsigned nan() const {
        return reserved == specials::none ? 0 : reserved == specials::minus_zero_is_nan ? sign() : sign() - 1;
    }

    constexpr float decode(unsigned code) const {
        unsigned const size = code & (sign() - 1);
        if (size > largest() || (code == sign() && reserved == specials::minus_zero_is_nan)) {
            float const infinity = std::numeric_limits<float>::infinity();
            bool const is_infinite = reserved == specials::ieee && size == largest() + 1;
            return !is_infinite ? std::numeric_limits<float>::quiet_NaN() : code == size ? infinity : -infinity;
        }
        unsigned const steps = size >> fraction_bits > 1 ? (size >> fraction_bits) - 1 : 0;
        double const value =
            (size - (steps << fraction_bits)) * power_of_two(static_cast<int>(steps) + 1 - bias - fraction_bits);
        return static_cast<float>(code == size ? value : -value);
    }

    /// `rounds_up` is given the code below the value's size, and how far the size is towards the next, from 0 to 1.
    constexpr unsigned encode(double value, bool saturates, auto rounds_up) const {
        if (value != value) {
            return nan();
        }
        double const size = size_of(value) < 0x1p20 ? size_of(value) : 0x1p20;
        int const steps = exponent_of(size) > 1 - bias ? exponent_of(size) - (1 - bias) : 0;
        double const units = size / power_of_two(steps + 1 - bias - fraction_bits);
        unsigned code = static_cast<unsigned>(units) + (static_cast<unsigned>(steps) << fraction_bits);
        code += rounds_up(code, units - static_cast<unsigned>(units)) ? 1 : 0;
        if (code > largest()) {
            // One past the largest is infinity, or else NaN.
            code = largest() + (saturates || reserved == specials::none ? 0 : 1);
        }
        bool const has_sign = code != 0 || reserved != specials::minus_zero_is_nan;
        return code | (has_sign && std::bit_cast<std::int64_t>(value) < 0 ? sign() : 0);
    }
};

constexpr bool is_nearer_above(unsigned code, double part) { return part > 0.5 || (part == 0.5 && code % 2 == 1); }

/// One code in a byte. `Self` is the type that derives from it.
template <class Self, small_format Format>
class small_float {
public:
    static constexpr int bit_count = 1 + Format.exponent_bits + Format.fraction_bits;

    // NOLINTBEGIN(bugprone-crtp-constructor-accessibility): inherited constructors keep their access
    constexpr small_float() = default;

    /// To nearest even. What is too large becomes infinite, or NaN, or in a type with neither, the largest value.
    /// In such a type NaN becomes zero.
    constexpr explicit small_float(double value) : bits_(Format.encode(value, false, is_nearer_above)) {}
    template <std::same_as<long double> Number>
    constexpr explicit small_float(Number value) : small_float(for_narrowing(value)) {}
    // NOLINTEND(bugprone-crtp-constructor-accessibility)

    /// The same, but what is too large becomes the largest finite value.
    static constexpr Self saturated(double value) { return from_bits(Format.encode(value, true, is_nearer_above)); }

    /// Saturated too. With uniformly random bits, each neighbour is chosen in proportion to its nearness.
    static constexpr Self stochastic(double value, std::uint32_t random_bits) {
        return from_bits(Format.encode(
            value, true, [=](unsigned /*code*/, double part) { return part >= 1 - random_bits * 0x1p-32; }));
    }

    /// Bits above `bit_count` are ignored.
    static constexpr Self from_bits(unsigned bits) {
        return std::bit_cast<Self>(static_cast<std::uint8_t>(bits & (2 * Format.sign() - 1)));
    }

    static constexpr Self largest() { return from_bits(Format.largest()); }

    constexpr std::uint8_t bits() const { return bits_; }

    /// Exact, so implicit.
    constexpr operator float() const { return Format.decode(bits_); }

private:
    std::uint8_t bits_ = 0;
};

template <class Self, small_format Format>
constexpr small_format format_of(small_float<Self, Format> /*value*/) {
    return Format;
}

} // namespace detail

struct e4m3 : detail::small_float<e4m3, detail::small_format{4, 3, 7, detail::specials::top_is_nan}> {
    using small_float::small_float;
};

struct e5m2 : detail::small_float<e5m2, detail::small_format{5, 2, 15, detail::specials::ieee}> {
    using small_float::small_float;
};

struct e4m3fnuz : detail::small_float<e4m3fnuz, detail::small_format{4, 3, 8, detail::specials::minus_zero_is_nan}> {
    using small_float::small_float;
};

struct e5m2fnuz : detail::small_float<e5m2fnuz, detail::small_format{5, 2, 16, detail::specials::minus_zero_is_nan}> {
    using small_float::small_float;
};

struct e2m3 : detail::small_float<e2m3, detail::small_format{2, 3, 1}> {
    using small_float::small_float;
};

struct e3m2 : detail::small_float<e3m2, detail::small_format{3, 2, 3}> {
    using small_float::small_float;
};

struct e2m1 : detail::small_float<e2m1, detail::small_format{2, 1, 1}> {
    using small_float::small_float;
};

/// The scale of a block: code s is 2^(s - 127), and code 255 is NaN.
class e8m0 {
public:
    static constexpr int bit_count = 8;

    constexpr e8m0() = default;

    /// The size, rounded down to a power of two, but at least 2^-127. From 2^128 up it is NaN.
    template <class Number>
        requires std::is_arithmetic_v<Number>
    constexpr explicit e8m0(Number value) : bits_(code_of(detail::for_narrowing(value), 255)) {}

    /// The same, but what is too large becomes 2^127.
    template <class Number>
        requires std::is_arithmetic_v<Number>
    static constexpr e8m0 saturated(Number value) {
        return from_bits(code_of(detail::for_narrowing(value), 254));
    }

    static constexpr e8m0 from_bits(unsigned bits) { return std::bit_cast<e8m0>(static_cast<std::uint8_t>(bits)); }

    constexpr std::uint8_t bits() const { return bits_; }

    constexpr operator float() const {
        return bits_ == 255 ? std::numeric_limits<float>::quiet_NaN()
                            : static_cast<float>(detail::power_of_two(bits_ - 127));
    }

private:
    static constexpr std::uint8_t code_of(double value, int most) {
        int const code = detail::exponent_of(detail::size_of(value)) + 127;
        return static_cast<std::uint8_t>(value != value ? 255 : code < 0 ? 0 : code > most ? most : code);
    }

    std::uint8_t bits_ = 127;
};

} // namespace kernelmill
