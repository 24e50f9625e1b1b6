// Floats narrower than `float`, held as their bits, with exact conversions on the host.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

namespace kernelmill {
namespace detail {

/// A number as a double that a narrower float rounds as it would the number: what a double cannot hold
/// is rounded to odd.
template <class Number>
constexpr double for_narrowing(Number number) {
    if constexpr (std::is_integral_v<Number> && sizeof(Number) == 8) {
        auto bits = static_cast<std::uint64_t>(number);
        if (std::uint64_t const dropped = 0x7ff; (number > 0 ? bits : 0 - bits) >> 53U != 0 && (bits & dropped) != 0) {
            bits = (bits & ~dropped) | (dropped + 1);
        }
        return static_cast<double>(static_cast<Number>(bits));
    } else if constexpr (std::is_same_v<Number, long double>) {
        auto const nearest = static_cast<double>(number);
        bool const is_beyond = number > 0 ? nearest > number : nearest < number;
        return nearest == number || nearest != nearest
                   ? nearest
                   : std::bit_cast<double>((std::bit_cast<std::uint64_t>(nearest) - (is_beyond ? 1 : 0)) | 1U);
    } else {
        return static_cast<double>(number);
    }
}

/// An IEEE 754 binary format of 16 bits. Converting to it rounds once, to nearest even.
template <int ExponentBits>
class narrow_float {
    static constexpr int fraction_bits = 15 - ExponentBits;
    static constexpr int bias = (1 << (ExponentBits - 1)) - 1;
    static constexpr std::uint32_t infinity = ((1U << ExponentBits) - 1) << fraction_bits;

public:
    constexpr narrow_float() = default;

    template <class Number>
        requires std::is_arithmetic_v<Number>
    constexpr explicit narrow_float(Number value) : bits_(round(for_narrowing(value))) {}

    constexpr std::uint16_t bits() const { return bits_; }

    /// Exact, so implicit.
    constexpr operator float() const {
        std::uint32_t const sign = (bits_ & 0x8000U) << 16U;
        std::uint32_t const magnitude = bits_ & 0x7fffU;
        std::uint32_t const aligned = magnitude << (23 - fraction_bits);
        if (ExponentBits == 8 || magnitude >= infinity) {
            return std::bit_cast<float>(sign | aligned | (magnitude >= infinity ? 0x7f800000U : 0U));
        }
        if (magnitude >> fraction_bits != 0) {
            return std::bit_cast<float>(sign | (aligned + ((127U - bias) << 23U)));
        }
        float const subnormal =
            static_cast<float>(magnitude) * std::bit_cast<float>((128U - bias - fraction_bits) << 23U);
        return sign != 0 ? -subnormal : subnormal;
    }

private:
    static constexpr std::uint16_t round(double value) {
        auto const wide = std::bit_cast<std::uint64_t>(value);
        auto const sign = static_cast<std::uint32_t>(wide >> 48U) & 0x8000U;
        if (value != value) {
            return static_cast<std::uint16_t>(sign | infinity | 1U << (fraction_bits - 1));
        }
        int const exponent = static_cast<int>(wide >> 52U & 0x7ffU) - 1023 + bias;
        int const dropped = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
        if (dropped > 53) {
            return static_cast<std::uint16_t>(sign);
        }
        std::uint64_t const significand = (wide & ((1ULL << 52U) - 1)) | 1ULL << 52U;
        std::uint64_t const kept =
            (significand + (1ULL << (dropped - 1)) - 1 + (significand >> dropped & 1U)) >> dropped;
        // The leading bit of `kept` adds one to the exponent field, and so does a carry out of the rounding.
        std::uint64_t const code =
            kept + (static_cast<std::uint64_t>(exponent < 1 ? 0 : exponent - 1) << fraction_bits);
        return static_cast<std::uint16_t>(sign | (code < infinity ? code : infinity));
    }

    std::uint16_t bits_ = 0;
};

} // namespace detail

/// IEEE 754 binary16.
struct f16 : detail::narrow_float<5> {
    using narrow_float::narrow_float;
    static constexpr f16 from_bits(std::uint16_t bits) { return std::bit_cast<f16>(bits); }
};

/// bfloat16: the upper half of a `float`.
struct bf16 : detail::narrow_float<8> {
    using narrow_float::narrow_float;
    static constexpr bf16 from_bits(std::uint16_t bits) { return std::bit_cast<bf16>(bits); }
};

using f32 = float;

} // namespace kernelmill
