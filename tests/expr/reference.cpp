#include "reference.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace kernelmill::test {
namespace {

__extension__ using whole = __int128;
__extension__ using whole_bits = unsigned __int128;
using detail::is_float;
using detail::is_signed;

constexpr number endless = std::numeric_limits<number>::infinity();

struct float_shape {
    int digits = 0;
    int top_exponent = 0;

    number largest() const { return std::ldexp(2 - std::ldexp(1.0L, 1 - digits), top_exponent); }
};

float_shape shape_of(element_type type) {
    return std::array<float_shape, 4>{{{11, 15}, {8, 127}, {24, 127}, {53, 1023}}}.at(static_cast<int>(type));
}

number rounded(element_type type, number value) {
    if (value == 0 || !std::isfinite(value)) {
        return value;
    }
    float_shape const shape = shape_of(type);
    int const last_place = std::max(std::ilogb(value), 1 - shape.top_exponent) - shape.digits + 1;
    number const nearest = std::ldexp(std::rint(std::ldexp(value, -last_place)), last_place);
    return std::abs(nearest) > shape.largest() ? std::copysign(endless, value) : nearest;
}

whole lowest_of(element_type type) { return is_signed(type) ? -(whole{1} << (bits_of(type) - 1)) : 0; }
whole highest_of(element_type type) { return lowest_of(type) + (whole{1} << bits_of(type)) - 1; }

number wrapped(element_type type, whole_bits value) {
    auto const kept = static_cast<whole>(value & ((whole_bits{1} << bits_of(type)) - 1));
    return static_cast<number>(kept > highest_of(type) ? kept - (whole{1} << bits_of(type)) : kept);
}

whole shifted_down(whole value, whole count) { return value >> (count < 0 || count > 64 ? 64 : count); }

whole field(element_type type, whole value, whole first, whole count) {
    whole const length = std::min<whole>(count, 65);
    whole const bits = shifted_down(value, first) & ((whole{1} << length) - 1);
    return is_signed(type) && length > 0 && bits >> (length - 1) != 0 ? bits - (whole{1} << length) : bits;
}

u32 first_random_word(whole seed, whole a, whole b) {
    return philox_4x32_10({static_cast<u32>(a), static_cast<u32>(b), 0, 0},
                          {static_cast<u32>(seed), static_cast<u32>(seed >> 32)})[0];
}

whole_bits on_integers(function which, element_type type, whole a, whole b, whole c) {
    whole_bits const product = static_cast<whole_bits>(a) * static_cast<whole_bits>(b);
    switch (which) {
    case function::add: return a + b;
    case function::subtract: return a - b;
    case function::multiply: return product;
    case function::multiply_high: return product >> bits_of(type);
    case function::multiply_add: return product + c;
    case function::negate: return -a;
    case function::relu: return std::max<whole>(a, 0);
    case function::divide: return b == 0 ? 0 : a / b;
    case function::modulo: return b == 0 ? a : a % b;
    case function::min: return std::min(a, b);
    case function::max: return std::max(a, b);
    case function::abs: return std::max(a, -a);
    case function::logical_and:
    case function::bit_and: return a & b;
    case function::logical_or:
    case function::bit_or: return a | b;
    case function::bit_xor: return a ^ b;
    case function::logical_not: return 1 - a;
    case function::bit_not: return ~a;
    case function::shift_left: return b < 0 || b >= 64 ? 0 : static_cast<whole_bits>(a) << b;
    case function::shift_right: return shifted_down(a, b);
    case function::extract_bits: return field(type, a, b, c);
    case function::combine_bits: return c ^ (a & (b ^ c));
    case function::concatenate: return a + (b << 32);
    case function::random_step: return a * 2 ^ (a >= 0x80000000 ? 0xc5 : 0);
    default: return first_random_word(a, b, c);
    }
}

template <class Real>
Real on_reals(function which, Real a, Real b, Real c) {
    bool const first_is_lower = a == b ? std::signbit(a) : a < b;
    switch (which) {
    case function::add: return a + b;
    case function::subtract: return a - b;
    case function::multiply: return a * b;
    case function::multiply_add: return std::fma(a, b, c);
    case function::negate: return -a;
    case function::relu: return a < 0 ? 0 : a;
    case function::min: return std::isnan(a) || first_is_lower ? a : b;
    case function::max: return std::isnan(b) || first_is_lower ? b : a;
    case function::abs: return std::abs(a);
    default: return std::rint(a);
    }
}

number approximated(function which, number a, number b) {
    auto const logistic = [](number x) { return 1 / (1 + std::exp(-x)); };
    switch (which) {
    case function::divide: return a / b;
    case function::reciprocal: return 1 / a;
    case function::sqrt: return std::sqrt(a);
    case function::rsqrt: return 1 / std::sqrt(a);
    case function::exp2: return std::exp2(a);
    case function::exp: return std::exp(a);
    case function::log2: return std::log2(a);
    case function::tanh: return std::tanh(a);
    case function::sigmoid: return logistic(a);
    case function::silu: return a * logistic(a);
    case function::sin: return std::sin(a);
    case function::cos: return std::cos(a);
    case function::erf: return std::erf(a);
    // glibc's powl gives infinity for an infinite base and an exponent of -2^63.
    case function::pow:
        return std::isinf(a) ? std::pow(static_cast<double>(a), static_cast<double>(b)) : std::pow(a, b);
    default: return a / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi_v<number>) * (a + 0.044715L * a * a * a)));
    }
}

/// From the sizes of the first operand and of the exact result.
number bound_in_f32(function which, number a, number r) {
    switch (which) {
    case function::exp:
    case function::sigmoid:
    case function::silu: return (4 + std::min(a, 256.0L)) * (0x1p-22L * r + 0x1p-126L);
    case function::tanh: return 0x1p-18L * r;
    case function::log2:
    case function::gelu: return 0x1p-21L * std::max(1.0L, r);
    default: return 0x1p-21L * r + 0x1p-126L;
    }
}

number bound_in_f64(function which, number r) {
    switch (which) {
    case function::sigmoid:
    case function::silu: return 0x1p-50L * r + 0x1p-1064L;
    case function::tanh:
    case function::log2: return 0x1p-50L * r;
    case function::gelu: return 0x1p-50L * std::max(1.0L, r);
    default: return 0x1p-51L * r + 0x1p-1074L;
    }
}

/// Of the functions whose bounds have one form for both types; else nothing.
std::optional<number> shared_bound(function which, bool is_double, number a, number b, number r) {
    number const unit = is_double ? 0x1p-50L : 0x1p-21L;
    number const least = is_double ? 0x1p-1074L : 0x1p-126L;
    switch (which) {
    case function::sin:
    case function::cos: return unit + a * (is_double ? 0x1p-102L : 0x1p-46L);
    case function::erf: return (is_double ? 0x1p-47L : 0x1p-20L) * r + least;
    case function::pow:
        return a == 0 || a == 1 || b == 0 || std::isinf(a + b)
                   ? 0
                   : std::expm1((4 + b + b * std::abs(std::log2(a))) * unit) * r + least;
    default: return std::nullopt;
    }
}

/// The place of a value among those of its type, but for a constant.
number order_of(element_type type, number value) {
    if (!is_float(type)) {
        return value -
               static_cast<number>(is_signed(type) ? lowest_of(bits_of(type) == 64 ? type : element_type::i32) : 0);
    }
    element_type const wide = type == element_type::f64 ? type : element_type::f32;
    number const half = std::ldexp(1.0L, bits_of(wide) - 1);
    auto const size = static_cast<number>(bits_of_number(wide, std::abs(value)));
    return std::isnan(value) ? 2 * half - 1 : std::signbit(value) ? half - 1 - size : half + size;
}

allowed exactly(number value) { return {value, value}; }

} // namespace

number number_of(element_type type, u64 bits) {
    switch (type) {
    case element_type::f16: return float{f16::from_bits(static_cast<std::uint16_t>(bits))};
    case element_type::bf16: return float{bf16::from_bits(static_cast<std::uint16_t>(bits))};
    case element_type::f32: return std::bit_cast<float>(static_cast<u32>(bits));
    case element_type::f64: return std::bit_cast<double>(bits);
    default: return wrapped(type, bits);
    }
}

u64 bits_of_number(element_type type, number value) {
    switch (type) {
    case element_type::f16: return f16{value}.bits();
    case element_type::bf16: return bf16{value}.bits();
    case element_type::f32: return std::bit_cast<u32>(static_cast<float>(value));
    case element_type::f64: return std::bit_cast<u64>(static_cast<double>(value));
    default: return static_cast<u64>(static_cast<whole>(value)) & ~0ULL >> (64 - bits_of(type));
    }
}

bool allowed::has(number found) const {
    if (std::isnan(lowest)) {
        return std::isnan(found);
    }
    return lowest <= found && found <= highest && (!is_exact || std::signbit(found) == std::signbit(lowest));
}

bool is_approximate(function which, element_type shared) {
    using enum function;
    return is_float(shared) && std::ranges::count(std::array{divide, reciprocal, sqrt, rsqrt, exp2, exp, log2, tanh,
                                                             sigmoid, silu, gelu, sin, cos, erf, pow},
                                                  which) != 0;
}

allowed apply_plainly(function which, element_type shared, number a, number b, number c) {
    switch (which) {
    case function::less: return exactly(a < b ? 1 : 0);
    case function::less_equal: return exactly(a <= b ? 1 : 0);
    case function::greater: return exactly(a > b ? 1 : 0);
    case function::greater_equal: return exactly(a >= b ? 1 : 0);
    case function::equal: return exactly(a == b ? 1 : 0);
    case function::not_equal: return exactly(a != b ? 1 : 0);
    case function::order_key: return exactly(order_of(shared, a));
    case function::select: return exactly(a != 0 ? b : c);
    case function::scaled: return apply_plainly(function::multiply, element_type::f32, a, b, c);
    case function::random_uniform:
        return exactly(std::floor(apply_plainly(function::random_bits, shared, a, b, c).lowest / 256) / (1 << 24));
    default: break;
    }
    if (!is_float(shared)) {
        return exactly(
            wrapped(typed_function{which, shared}.result_type(),
                    on_integers(which, shared, static_cast<whole>(a), static_cast<whole>(b), static_cast<whole>(c))));
    }
    bool const is_double = shared == element_type::f64;
    if (!is_approximate(which, shared)) {
        return exactly(is_double ? on_reals<double>(which, a, b, c) : rounded(shared, on_reals<float>(which, a, b, c)));
    }
    number const exact = approximated(which, a, b);
    number const bound = !std::isfinite(exact)
                             ? 0
                             : shared_bound(which, is_double, std::abs(a), std::abs(b), std::abs(exact))
                                   .value_or(is_double ? bound_in_f64(which, std::abs(exact))
                                                       : bound_in_f32(which, std::abs(a), std::abs(exact)));
    if (!std::isfinite(bound)) {
        return {-endless, endless, false};
    }
    // The ends of the range are rounded inwards, unless the result is rounded to 16 bits or overflows.
    auto const end = [&](number limit, number inwards) {
        number const nearest = rounded(shared, limit);
        bool const outside = bits_of(shared) > 16 && std::isfinite(nearest) && std::abs(nearest - exact) > bound &&
                             nearest != rounded(shared, exact);
        return !outside    ? nearest
               : is_double ? std::nextafter(static_cast<double>(nearest), static_cast<double>(inwards))
                           : std::nextafter(static_cast<float>(nearest), static_cast<float>(inwards));
    };
    return {end(exact - bound, endless), end(exact + bound, -endless), false};
}

std::optional<number> convert_plainly(conversion how, element_type from, number value, element_type to) {
    if (how == conversion::bits) {
        return std::isnan(value) ? std::nullopt : std::optional{number_of(to, bits_of_number(from, value))};
    }
    if (to == element_type::boolean) {
        return value != 0 ? 1 : 0;
    }
    if (is_float(to)) {
        number const most = how == conversion::saturating ? shape_of(to).largest() : endless;
        return std::clamp(rounded(to, value), -most, most);
    }
    if (is_float(from) || how == conversion::saturating) {
        value = std::isnan(value) ? 0 : std::clamp<number>(value, lowest_of(to), highest_of(to));
    }
    return wrapped(to, static_cast<whole>(value));
}

std::array<u32, 4> philox_4x32_10(std::array<u32, 4> counter, std::array<u32, 2> key) {
    for (int round = 0; round < 10; ++round) {
        u64 const first = u64{0xd2511f53} * counter[0];
        u64 const second = u64{0xcd9e8d57} * counter[2];
        counter = {static_cast<u32>(second >> 32U) ^ counter[1] ^ key[0], static_cast<u32>(second),
                   static_cast<u32>(first >> 32U) ^ counter[3] ^ key[1], static_cast<u32>(first)};
        key = {key[0] + 0x9e3779b9, key[1] + 0xbb67ae85};
    }
    return counter;
}

} // namespace kernelmill::test
