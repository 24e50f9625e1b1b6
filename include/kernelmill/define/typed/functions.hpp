// Element-wise work. Operands have one element type, and are broadcast against each other by dimension name.
#pragma once

#include <kernelmill/define/typed/apply.hpp>
#include <kernelmill/numeric/microscaling.hpp>

namespace kernelmill {
template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto operator+(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::add>(left, right);
}

template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto operator-(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::subtract>(left, right);
}

template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto operator*(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::multiply>(left, right);
}

constexpr auto operator-(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::negate>(x);
}

template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto operator/(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::divide>(left, right);
}

/// NaN if either is.
template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto min(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::min>(left, right);
}

/// NaN if either is.
template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto max(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::max>(left, right);
}

/// `values` times `scales`, each converted to f32. As an operand of `contract`, the values go to the matrix unit as
/// they are: a scale that lacks the summed dimension is applied to the sum, and one for each block by the instruction.
template <class Values, class Scales>
    requires detail::function_operands<Values, Scales>
constexpr auto scaled(Values const& values, Scales const& scales) {
    return detail::apply_function<detail::function::scaled>(values, scales);
}

constexpr auto abs(detail::function_operands auto const& x) { return detail::apply_function<detail::function::abs>(x); }

constexpr auto exp(detail::function_operands auto const& x) { return detail::apply_function<detail::function::exp>(x); }

constexpr auto exp2(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::exp2>(x);
}

constexpr auto log2(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::log2>(x);
}

/// log2(x) * ln 2.
constexpr auto log(detail::function_operands auto const& x) { return kernelmill::log2(x) * 0.693147180559945309; }

/// 1 / x.
constexpr auto reciprocal(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::reciprocal>(x);
}

constexpr auto sqrt(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::sqrt>(x);
}

/// 1 / sqrt(x).
constexpr auto rsqrt(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::rsqrt>(x);
}

constexpr auto tanh(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::tanh>(x);
}

constexpr auto sin(detail::function_operands auto const& x) { return detail::apply_function<detail::function::sin>(x); }
constexpr auto cos(detail::function_operands auto const& x) { return detail::apply_function<detail::function::cos>(x); }
constexpr auto erf(detail::function_operands auto const& x) { return detail::apply_function<detail::function::erf>(x); }
/// With the special cases of C.
template <class Base, class Exponent>
    requires detail::function_operands<Base, Exponent>
constexpr auto pow(Base const& base, Exponent const& exponent) {
    return detail::apply_function<detail::function::pow>(base, exponent);
}
/// A u64 that orders as the number does, with -0 below 0 and every NaN on top. It fits a u32 unless the number has 64
/// bits.
constexpr auto order_key(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::order_key>(x);
}
/// 1 / (1 + exp(-x)).
constexpr auto sigmoid(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::sigmoid>(x);
}

/// x * sigmoid(x).
constexpr auto silu(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::silu>(x);
}

/// max(x, 0).
constexpr auto relu(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::relu>(x);
}

/// The tanh form: x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3))).
constexpr auto gelu(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::gelu>(x);
}

/// To the nearest whole number, and to the even one from a tie.
constexpr auto round(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::round>(x);
}

/// It has the sign of `left`. x % 0 is x, and x / 0 is 0.
template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto operator%(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::modulo>(left, right);
}

/// The upper half of the full product of two integers.
template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto multiply_high(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::multiply_high>(left, right);
}

/// left * right + addend. For f32 and f64 it is rounded once.
template <class Left, class Right, class Addend>
    requires detail::function_operands<Left, Right, Addend>
constexpr auto multiply_add(Left const& left, Right const& right, Addend const& addend) {
    return detail::apply_function<detail::function::multiply_add>(left, right, addend);
}

template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto operator<(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::less>(left, right);
}

template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto operator<=(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::less_equal>(left, right);
}

template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto operator>(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::greater>(left, right);
}

template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto operator>=(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::greater_equal>(left, right);
}

template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto operator==(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::equal>(left, right);
}

template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto operator!=(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::not_equal>(left, right);
}

/// Both operands are computed, here and in `||` and `select`.
template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto operator&&(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::logical_and>(left, right);
}

template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto operator||(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::logical_or>(left, right);
}

constexpr auto operator!(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::logical_not>(x);
}

/// `if_true` where the boolean holds, and `if_false` elsewhere.
template <class Condition, class IfTrue, class IfFalse>
    requires detail::function_operands<Condition, IfTrue, IfFalse>
constexpr auto select(Condition const& condition, IfTrue const& if_true, IfFalse const& if_false) {
    return detail::apply_function<detail::function::select>(condition, if_true, if_false);
}

template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto operator&(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::bit_and>(left, right);
}

template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto operator|(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::bit_or>(left, right);
}

template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto operator^(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::bit_xor>(left, right);
}

constexpr auto operator~(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::bit_not>(x);
}

/// A count that is negative, or not below the number of bits, shifts all of them out.
template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto operator<<(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::shift_left>(left, right);
}

/// Likewise. A signed type shifts in copies of its sign.
template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto operator>>(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::shift_right>(left, right);
}

/// `count` bits from bit `first` up, both u32s. A signed type extends the sign of the field.
template <class Bits, class First, class Count>
    requires detail::function_operands<Bits, First, Count>
constexpr auto extract_bits(Bits const& bits, First const& first, Count const& count) {
    return detail::apply_function<detail::function::extract_bits>(bits, first, count);
}

/// (mask & if_set) | (~mask & if_clear).
template <class Mask, class IfSet, class IfClear>
    requires detail::function_operands<Mask, IfSet, IfClear>
constexpr auto combine_bits(Mask const& mask, IfSet const& if_set, IfClear const& if_clear) {
    return detail::apply_function<detail::function::combine_bits>(mask, if_set, if_clear);
}

/// A u64 of two u32s.
template <class Low, class High>
    requires detail::function_operands<Low, High>
constexpr auto concatenate(Low const& low, High const& high) {
    return detail::apply_function<detail::function::concatenate>(low, high);
}

/// The next state of a 32-bit linear-feedback shift register. Zero stays zero.
constexpr auto random_step(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::random_step>(x);
}

/// A random u32 that depends only on a u64 seed and two u32 counters.
template <class Seed, class First, class Second>
    requires detail::function_operands<Seed, First, Second>
constexpr auto random_bits(Seed const& seed, First const& first, Second const& second) {
    return detail::apply_function<detail::function::random_bits>(seed, first, second);
}

/// An f32 in [0, 1), from the upper 24 of those bits.
template <class Seed, class First, class Second>
    requires detail::function_operands<Seed, First, Second>
constexpr auto random_uniform(Seed const& seed, First const& first, Second const& second) {
    return detail::apply_function<detail::function::random_uniform>(seed, first, second);
}

/// `x`, converted to f32, becomes one of the two values of a small float beside it, clamped to the finite ones. If the
/// u32 is uniformly random, each is chosen in proportion to its nearness.
template <detail::small_element Element, class Operand, class Bits>
    requires detail::function_operands<Operand, Bits>
constexpr auto stochastic_cast(Operand const& x, Bits const& random_bits) {
    return detail::apply_function<detail::function::stochastic_cast>(x, random_bits, Element{});
}

dynamic::value stochastic_cast(element_type result, std::same_as<dynamic::value> auto const& x,
                               dynamic::operand const& random_bits) {
    detail::check_small_element(result, "km::stochastic_cast");
    dynamic::operand model = 0.0;
    model.number.written_as = static_cast<u64>(result);
    return detail::apply_dynamic(detail::function::stochastic_cast, {x, random_bits, model});
}

} // namespace kernelmill
