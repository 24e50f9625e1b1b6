// Element types as values, and their ties to the C++ types.
#pragma once

#include <kernelmill/numeric/narrow_float.hpp>
#include <kernelmill/numeric/small_float.hpp>
#include <kernelmill/numeric/small_integer.hpp>

#include <bit>
#include <concepts>
#include <cstdint>
#include <string_view>

namespace kernelmill {

using f64 = double;
using i8 = std::int8_t;
using u8 = std::uint8_t;
using i16 = std::int16_t;
using u16 = std::uint16_t;
using i32 = std::int32_t;
using u32 = std::uint32_t;
using i64 = std::int64_t;
using u64 = std::uint64_t;
/// In memory, a byte: zero is false, and true is stored as one.
using boolean = bool;

// clang-format off
enum class element_type : std::uint8_t {
    f16, bf16, f32, f64, i8, u8, i32, u32, i64, u64, boolean, i16, u16, i4, u4,
    e4m3, e5m2, e4m3fnuz, e5m2fnuz, e2m3, e3m2, e2m1, e8m0,
};
// clang-format on

namespace detail {

struct element_traits {
    std::string_view name;
    int bits = 0;
    /// 'f'loat, 'i'nteger with a sign, 'u'nsigned, 'b'oolean, or 's'mall float, which has no arithmetic.
    char family = 0;
};

/// In the order of `element_type`.
inline constexpr element_traits all_elements[]{
    {"f16", 16, 'f'},    {"bf16", 16, 'f'}, {"f32", 32, 'f'},     {"f64", 64, 'f'},     {"i8", 8, 'i'},
    {"u8", 8, 'u'},      {"i32", 32, 'i'},  {"u32", 32, 'u'},     {"i64", 64, 'i'},     {"u64", 64, 'u'},
    {"boolean", 8, 'b'}, {"i16", 16, 'i'},  {"u16", 16, 'u'},     {"i4", 4, 'i'},       {"u4", 4, 'u'},
    {"e4m3", 8, 's'},    {"e5m2", 8, 's'},  {"e4m3fnuz", 8, 's'}, {"e5m2fnuz", 8, 's'}, {"e2m3", 6, 's'},
    {"e3m2", 6, 's'},    {"e2m1", 4, 's'},  {"e8m0", 8, 's'}};

constexpr element_traits const& traits_of(element_type type) { return all_elements[static_cast<int>(type)]; }

template <class T, class... Elements>
inline constexpr int place_of_element = [] {
    constexpr bool matches[]{std::same_as<T, Elements>...};
    int place = sizeof...(Elements) - 1;
    while (place >= 0 && !matches[place]) {
        --place;
    }
    return place;
}();

template <class T>
inline constexpr int element_number =
    place_of_element<T, f16, bf16, f32, f64, i8, u8, i32, u32, i64, u64, boolean, i16, u16, i4, u4, e4m3, e5m2,
                     e4m3fnuz, e5m2fnuz, e2m3, e3m2, e2m1, e8m0>;

} // namespace detail

template <class T>
concept element = detail::element_number<T> >= 0;

template <element T>
inline constexpr element_type element_type_of = static_cast<element_type>(detail::element_number<T>);

constexpr std::string_view name_of(element_type type) { return detail::traits_of(type).name; }
constexpr int bits_of(element_type type) { return detail::traits_of(type).bits; }

namespace detail {

/// Of one element alone, as in a register.
constexpr int bytes_of(element_type type) { return (bits_of(type) + 7) / 8; }
/// In device memory, elements narrower than a byte lie side by side from the low bit up.
constexpr bool is_packed(element_type type) { return bits_of(type) < 8; }
/// The fewest elements that fill whole bytes.
constexpr int packing_unit(element_type type) { return bits_of(type) == 6 ? 4 : bits_of(type) == 4 ? 2 : 1; }
/// Of so many neighbours in device memory.
constexpr std::int64_t bytes_of(element_type type, std::int64_t count) {
    return count / 8 * bits_of(type) + (count % 8 * bits_of(type) + 7) / 8;
}
/// They come last. Unlike a look in the table, this shows a compiler that `format_of` is in range.
constexpr bool is_small_float(element_type type) { return type >= element_type::e4m3; }
/// It has no arithmetic: a small float, or an integer of 4 bits.
constexpr bool is_coded(element_type type) { return is_small_float(type) || is_packed(type); }
constexpr bool is_float(element_type type) { return traits_of(type).family == 'f'; }
/// A float of any size.
constexpr bool has_exponent(element_type type) { return is_float(type) || is_small_float(type); }
/// Of integers.
constexpr bool is_signed(element_type type) { return traits_of(type).family == 'i'; }
constexpr bool is_integer(element_type type) { return is_signed(type) || traits_of(type).family == 'u'; }

/// Of a small float other than e8m0.
constexpr small_format format_of(element_type type) {
    constexpr small_format formats[]{format_of(e4m3{}), format_of(e5m2{}), format_of(e4m3fnuz{}), format_of(e5m2fnuz{}),
                                     format_of(e2m3{}), format_of(e3m2{}), format_of(e2m1{})};
    return formats[static_cast<int>(type) - static_cast<int>(element_type::e4m3)];
}

/// Bit i stands for `element_type` i.
using type_set = std::uint32_t;

constexpr type_set just(element_type type) { return type_set{1} << static_cast<unsigned>(type); }

/// The coded types that a target's own instructions convert with the stated bits: to f32, and from it, saturating.
struct native_conversions {
    type_set decoded = 0;
    type_set encoded = 0;
};

constexpr std::uint64_t all_bits(element_type type) { return ~0ULL >> (64 - bits_of(type)); }

/// The bits of the largest and of the smallest value of an integer type.
constexpr std::uint64_t highest_bits(element_type type) { return all_bits(type) >> (is_signed(type) ? 1U : 0U); }
constexpr std::uint64_t lowest_bits(element_type type) { return is_signed(type) ? highest_bits(type) + 1 : 0; }

/// An integer's bits as 64, by its sign if it has one.
constexpr std::uint64_t extended(element_type type, std::uint64_t bits) {
    return (bits & lowest_bits(type)) != 0 ? bits | ~all_bits(type) : bits & all_bits(type);
}

/// An integer that no double holds is rounded as asked.
constexpr real_bits as_real(element_type type, std::uint64_t bits, inexact rounding = inexact::to_nearest) {
    switch (type) {
    case element_type::f16: return real_bits_of<float>(f16::from_bits(static_cast<std::uint16_t>(bits)));
    case element_type::bf16: return real_bits_of_float(static_cast<std::uint32_t>(bits) << 16U);
    case element_type::f32: return real_bits_of_float(static_cast<std::uint32_t>(bits));
    case element_type::f64: return {bits};
    case element_type::e8m0: return real_bits_of<float>(e8m0::from_bits(bits));
    default: break;
    }
    if (is_small_float(type)) {
        return real_bits_of(format_of(type).decode(bits & all_bits(type)));
    }
    return is_signed(type) ? real_bits_of(static_cast<std::int64_t>(extended(type, bits)), rounding)
                           : real_bits_of(extended(type, bits), rounding);
}

constexpr double decode(element_type type, std::uint64_t bits) { return as_real(type, bits).value(); }

/// Rounded towards zero and clamped; NaN gives 0.
constexpr std::uint64_t truncated_bits(element_type integer, real_bits value) {
    int const exponent = value.exponent();
    if (value.is_nan() || exponent < 0) {
        return 0;
    }
    std::uint64_t const size = exponent > 63 ? ~0ULL : value.significand() << 11U >> (63 - exponent);
    std::uint64_t const most = value.is_negative() ? lowest_bits(integer) : highest_bits(integer);
    std::uint64_t const clamped = size < most ? size : most;
    return value.is_negative() ? (0 - clamped) & all_bits(integer) : clamped;
}

/// The bits of the float nearest to `value`. An integer is `value` rounded towards zero and clamped; NaN gives 0.
constexpr std::uint64_t encode(element_type type, real_bits value) {
    switch (type) {
    case element_type::f16: return f16{value}.bits();
    case element_type::bf16: return bf16{value}.bits();
    case element_type::f32: return narrowed(value, 8, 23);
    case element_type::f64: return value.bits;
    case element_type::boolean: return value.size() != 0 ? 1 : 0;
    case element_type::e8m0: return e8m0{value.value()}.bits();
    default:
        return is_small_float(type) ? format_of(type).encode(value, false, is_nearer_above)
                                    : truncated_bits(type, value);
    }
}

constexpr std::uint64_t encode(element_type type, double const& value) { return encode(type, real_bits_of(value)); }

} // namespace detail

} // namespace kernelmill
