// Element types as values, and their ties to the C++ types.
#pragma once

#include <kernelmill/numeric/narrow_float.hpp>

#include <bit>
#include <concepts>
#include <cstdint>
#include <string_view>

namespace kernelmill {

enum class element_type : std::uint8_t { f16, bf16, f32 };

template <class T>
concept element = std::same_as<T, f16> || std::same_as<T, bf16> || std::same_as<T, f32>;

template <element T>
inline constexpr element_type element_type_of = std::same_as<T, f16>    ? element_type::f16
                                                : std::same_as<T, bf16> ? element_type::bf16
                                                                        : element_type::f32;

constexpr std::string_view name_of(element_type type) {
    switch (type) {
    case element_type::f16: return "f16";
    case element_type::bf16: return "bf16";
    case element_type::f32: return "f32";
    }
    return "an unknown type";
}

constexpr int bits_of(element_type type) { return type == element_type::f32 ? 32 : 16; }

namespace detail {

constexpr int bytes_of(element_type type) { return bits_of(type) / 8; }

/// The bits of the element nearest to `value`.
constexpr std::uint64_t encode(element_type type, double value) {
    switch (type) {
    case element_type::f16: return f16{value}.bits();
    case element_type::bf16: return bf16{value}.bits();
    default: return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    }
}

constexpr double decode(element_type type, std::uint64_t bits) {
    switch (type) {
    case element_type::f16: return f16::from_bits(static_cast<std::uint16_t>(bits));
    case element_type::bf16: return bf16::from_bits(static_cast<std::uint16_t>(bits));
    default: return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    }
}

} // namespace detail
} // namespace kernelmill
