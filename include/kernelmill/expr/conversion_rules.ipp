// Rules that compose every conversion from those that a back end has. Where that takes two roundings the first is to
// odd, which leaves the second as it would have been: Boldo and Melquiond, "When double rounding is odd" (2005).
#include <kernelmill/expr/formula.hpp>
#include <kernelmill/expr/legalize.hpp>
#include <kernelmill/expr/small_floats.hpp>

namespace kernelmill::detail {
namespace rules {

inline formula converted(rule_site const& at) { return {&at.pool, at.left()}; }

inline expr to_boolean(rule_site const& at) {
    return at.type == value_type::boolean ? (converted(at) != 0).root : expr{};
}

inline expr from_boolean(rule_site const& at) {
    formula const zero{&at.pool, at.number(0)};
    return at.operand_type() == value_type::boolean ? select(converted(at), zero.like(1), zero) : expr{};
}

/// A byte, and what a code stands for, need no rounding.
inline expr exact_bfloat(rule_site const& at) {
    bool const is_exact = at.pool[at.left()].is<ex::from_code>() || bits_of(at.operand_type()) == 8;
    return at.type == value_type::bf16 && is_exact
               ? (converted(at).as(value_type::f32).bits_as(value_type::u32) >> 16).bits_as(at.type)
               : expr{};
}

inline expr code_by_arithmetic(rule_site const& at) {
    auto const type = static_cast<element_type>(at.known_right().value_or(0));
    if (((at.is<ex::from_code>() ? at.native.decoded : at.native.encoded) & just(type)) != 0) {
        return {};
    }
    return at.is<ex::from_code>() ? value_of_code(converted(at), type) : code_of_value(converted(at), type, true);
}

inline expr widen_first(rule_site const& at) {
    value_type const from = at.operand_type();
    bool const applies = is_narrow_float(from) ? at.type != value_type::f32 : bits_of(from) < 32 && is_float(at.type);
    return applies ? converted(at).as(widened(from)).as(at.type) : expr{};
}

/// An integer that a float of `digits` holds exactly.
inline formula rounded_to_odd(formula x, int digits) {
    std::uint64_t const dropped = (1ULL << (bits_of(x.type()) - digits)) - 1;
    std::uint64_t const limit = 1ULL << digits;
    formula const is_exact = is_signed(x.type()) ? (x + limit).as(without_sign(x.type())) < 2 * limit : x < limit;
    return select(is_exact, x, (x | ((x & dropped) + dropped)) & ~dropped);
}

/// What an f32 does not hold exactly is past the end of f16.
inline expr word_to_narrow_float(rule_site const& at) {
    if (!is_integer(at.operand_type()) || bits_of(at.operand_type()) != 32 || !is_narrow_float(at.type)) {
        return {};
    }
    formula const x = at.type == value_type::f16 ? converted(at) : rounded_to_odd(converted(at), 24);
    return x.as(value_type::f32).as(at.type);
}

inline expr long_integer_to_float(rule_site const& at) {
    if (!is_integer(at.operand_type()) || bits_of(at.operand_type()) != 64 || !is_float(at.type)) {
        return {};
    }
    formula const x = at.type == value_type::f64 ? converted(at) : rounded_to_odd(converted(at), 53);
    formula const high = x.high_word().as(widened(x.type())).as(value_type::f64);
    return high.multiply_add(0x1p32, x.low_word().as(value_type::f64)).as(at.type);
}

inline expr double_to_narrow_float(rule_site const& at) {
    if (at.operand_type() != value_type::f64 || !is_narrow_float(at.type)) {
        return {};
    }
    formula const x = converted(at);
    formula const nearest = x.as(value_type::f32);
    formula const back = nearest.as(value_type::f64);
    formula const bits = nearest.bits_as(value_type::u32);
    formula const towards_zero = select(magnitude_of(x) < magnitude_of(back), bits - 1, bits);
    return select(back == x, bits, towards_zero | 1).bits_as(value_type::f32).as(at.type);
}

inline expr float_to_narrow_integer(rule_site const& at) {
    if (!is_float(at.operand_type()) || !is_integer(at.type) || bits_of(at.type) >= 32) {
        return {};
    }
    formula const word = converted(at).as(widened(at.type));
    return word.at_least(extended(at.type, lowest_bits(at.type))).at_most(highest_bits(at.type)).as(at.type);
}

/// What the high word leaves is exact. Out of range, both words clamp the same way.
inline expr float_to_long_integer(rule_site const& at) {
    if (!is_float(at.operand_type()) || !is_integer(at.type) || bits_of(at.type) != 64) {
        return {};
    }
    formula const x = converted(at).as(value_type::f64);
    if (is_signed(at.type)) {
        formula const size = magnitude_of(x).as(value_type::u64);
        return select(x < 0, -size.at_most(lowest_bits(at.type)), size.at_most(highest_bits(at.type))).as(at.type);
    }
    formula const high = (x * 0x1p-32).as(value_type::u32);
    return concatenate_words(high.as(value_type::f64).multiply_add(-0x1p32, x).as(value_type::u32), high);
}

inline expr bits_through_word(rule_site const& at) {
    if (bits_of(at.type) != 16 || bits_of(at.operand_type()) != 16) {
        return {};
    }
    formula const word =
        is_float(at.operand_type()) ? converted(at).bits_as(value_type::u32) : converted(at).as(value_type::u32);
    return is_float(at.type) ? word.bits_as(at.type) : word.as(at.type);
}

} // namespace rules

KERNELMILL_INLINE rule_list conversion_rules() {
    constexpr std::uint64_t convert = any_kind_of<ex::convert>;
    static constexpr rewrite_rule all[]{
        {"to boolean", convert, rules::to_boolean},
        {"from boolean", convert, rules::from_boolean},
        {"exact bfloat", convert, rules::exact_bfloat},
        {"widen first", convert, rules::widen_first},
        {"word to narrow float", convert, rules::word_to_narrow_float},
        {"long integer to float", convert, rules::long_integer_to_float},
        {"double to narrow float", convert, rules::double_to_narrow_float},
        {"float to narrow integer", convert, rules::float_to_narrow_integer},
        {"float to long integer", convert, rules::float_to_long_integer},
        {"bits through word", any_kind_of<ex::reinterpret>, rules::bits_through_word},
        {"code by arithmetic", any_kind_of<ex::from_code, ex::to_code>, rules::code_by_arithmetic},
    };
    return all;
}

} // namespace kernelmill::detail
