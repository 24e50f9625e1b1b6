#include <kernelmill/expr/evaluate.hpp>
#include <kernelmill/numeric/exact_number.hpp>
#include <kernelmill/support/ieee.hpp>

#include <algorithm>
#include <bit>
#include <cmath>

namespace kernelmill::detail {

/// On integers and booleans. Operands are extended to 64 bits, and the caller cuts the result to its type.
struct integer_evaluator {
    value_type type;
    u64 a = 0;
    u64 b = 0;
    u64 c = 0;

    bool is_negative(u64 number) const { return is_signed(type) && number >> 63U != 0; }
    u64 size_of(u64 number) const { return is_negative(number) ? 0 - number : number; }
    bool is_below(u64 low, u64 high) const { return is_negative(low) == is_negative(high) ? low < high : low > high; }
    u64 count(u64 number) const { return number % bits_of(type); }
    u64 shifted_right(u64 number, u64 by) const { return is_negative(number) ? ~(~number >> by) : number >> by; }
    double_wide doubled(u64 number) const { return is_negative(number) ? ~double_wide{~number} : number; }
    u64 quotient() const {
        u64 const size = b == 0 ? 0 : size_of(a) / size_of(b);
        return is_negative(a) == is_negative(b) ? size : 0 - size;
    }
    u64 ceil_log2() const { return std::bit_width((a - 1) & all_bits(type)); }

    u64 operator()(ex::high_word /*kind*/) const { return a >> 32U; }
    u64 operator()(ex::bit_not /*kind*/) const { return ~a; }
    /// AMD, "CDNA4 Instruction Set Architecture", V_PRNG_B32.
    u64 operator()(ex::random_step /*kind*/) const { return a << 1U ^ (a >> 31U != 0 ? 197 : 0); }
    u64 operator()(ex::ceil_log2 /*kind*/) const { return ceil_log2(); }
    u64 operator()(ex::division_factor /*kind*/) const {
        return a == 0 ? 0 : static_cast<u64>((((double_wide{1} << ceil_log2()) - a) << bits_of(type)) / a) + 1;
    }
    u64 operator()(ex::add /*kind*/) const { return a + b; }
    u64 operator()(ex::subtract /*kind*/) const { return a - b; }
    u64 operator()(ex::multiply /*kind*/) const { return a * b; }
    u64 operator()(ex::multiply_high /*kind*/) const {
        return static_cast<u64>(doubled(a) * doubled(b) >> bits_of(type));
    }
    u64 operator()(ex::divide /*kind*/) const { return quotient(); }
    u64 operator()(ex::modulo /*kind*/) const { return a - quotient() * b; }
    u64 operator()(ex::minimum /*kind*/) const { return is_below(a, b) ? a : b; }
    u64 operator()(ex::maximum /*kind*/) const { return is_below(a, b) ? b : a; }
    u64 operator()(ex::shift_left /*kind*/) const { return a << count(b); }
    u64 operator()(ex::shift_right /*kind*/) const { return shifted_right(a, count(b)); }
    u64 operator()(ex::bit_and /*kind*/) const { return a & b; }
    u64 operator()(ex::bit_or /*kind*/) const { return a | b; }
    u64 operator()(ex::bit_xor /*kind*/) const { return a ^ b; }
    u64 operator()(ex::concatenate /*kind*/) const { return a | b << 32U; }
    u64 operator()(ex::less /*kind*/) const { return is_below(a, b) ? 1 : 0; }
    u64 operator()(ex::less_equal /*kind*/) const { return is_below(b, a) ? 0 : 1; }
    u64 operator()(ex::equal /*kind*/) const { return a == b ? 1 : 0; }
    u64 operator()(ex::not_equal /*kind*/) const { return a != b ? 1 : 0; }
    u64 operator()(ex::shift_add /*kind*/) const { return (a << count(b)) + c; }
    u64 operator()(ex::add_shift /*kind*/) const { return (a + b) << count(c); }
    u64 operator()(ex::extract_bits /*kind*/) const {
        return count(c) == 0 ? 0 : shifted_right(a << (64 - count(b) - count(c)), 64 - count(c));
    }
    u64 operator()(ex::combine_bits /*kind*/) const { return (a & b) | (~a & c); }
    u64 operator()(ex::any_kind /*kind*/) const { fail_internally("this kind of expression has no value on integers"); }
};

KERNELMILL_BEGIN_IEEE
/// Truth is 0 or 1. A double has more than twice the digits of an f32, so rounding its result again does no harm.
struct float_evaluator {
    value_type type;
    double a = 0;
    double b = 0;
    double c = 0;

    bool a_is_lower() const { return a < b || (a == b && has_sign_bit(a)); }

    double operator()(ex::negate /*kind*/) const { return -a; }
    double operator()(ex::absolute /*kind*/) const { return std::abs(a); }
    double operator()(ex::round /*kind*/) const { return std::nearbyint(a); }
    double operator()(ex::exp2 /*kind*/) const { return std::exp2(a); }
    double operator()(ex::reciprocal /*kind*/) const { return 1 / a; }
    double operator()(ex::log2 /*kind*/) const { return std::log2(a); }
    double operator()(ex::square_root /*kind*/) const { return std::sqrt(a); }
    double operator()(ex::reciprocal_root /*kind*/) const { return 1 / std::sqrt(a); }
    double operator()(ex::add /*kind*/) const { return a + b; }
    double operator()(ex::subtract /*kind*/) const { return a - b; }
    double operator()(ex::multiply /*kind*/) const { return a * b; }
    double operator()(ex::minimum /*kind*/) const { return is_nan(a) || is_nan(b) ? a + b : a_is_lower() ? a : b; }
    double operator()(ex::maximum /*kind*/) const { return is_nan(a) || is_nan(b) ? a + b : a_is_lower() ? b : a; }
    double operator()(ex::less /*kind*/) const { return a < b ? 1 : 0; }
    double operator()(ex::less_equal /*kind*/) const { return a <= b ? 1 : 0; }
    double operator()(ex::equal /*kind*/) const { return a == b ? 1 : 0; }
    double operator()(ex::not_equal /*kind*/) const { return a != b ? 1 : 0; }
    double operator()(ex::multiply_add /*kind*/) const {
        return type == value_type::f64 ? std::fma(a, b, c)
                                       : std::fmaf(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c));
    }
    double operator()(ex::any_kind /*kind*/) const {
        fail_internally("this kind of expression has no value on floats");
    }
};
KERNELMILL_END_IEEE

inline u64 converted_bits(value_type from, u64 bits, value_type to) {
    if (is_float(from) || to == value_type::boolean) {
        return encode(to, as_real(from, bits));
    }
    u64 const wide = extended(from, bits);
    return (is_signed(from) ? exact_number{static_cast<i64>(wide)} : exact_number{wide}).as(to);
}

KERNELMILL_INLINE std::uint64_t evaluate(expr_node const& node, value_type operand_type,
                                         std::array<std::uint64_t, 3> const& operands) {
    auto const [a, b, c] = operands;
    value_type const type = operand_type;
    if (node.is<ex::select>()) {
        return a != 0 ? b : c;
    }
    // What the host can evaluate is the same in every lane.
    if (is_among(kind_set<ex::from_lane, ex::passed, ex::reinterpret>{}, node.kind)) {
        return a & largest(node.type);
    }
    if (node.is<ex::maximum3>()) {
        expr_node const pair{.kind = ex::maximum{}, .type = type};
        return evaluate(pair, type, {evaluate(pair, type, operands), c});
    }
    if (node.is<ex::from_code>()) {
        return encode(node.type, as_real(static_cast<element_type>(b), a));
    }
    if (node.is<ex::to_code>()) {
        return format_of(static_cast<element_type>(b)).encode(as_real(type, a), true, is_nearer_above);
    }
    if (node.is<ex::convert>()) {
        return converted_bits(type, a, node.type);
    }
    if (is_float(type)) {
        float_evaluator const evaluator{type, decode(type, a), decode(type, b), decode(type, c)};
        return encode(node.type, visit_any<double>(node.kind, evaluator));
    }
    integer_evaluator const evaluator{type, extended(type, a), extended(type, b), extended(type, c)};
    return visit_any<u64>(node.kind, evaluator) & largest(node.type);
}

} // namespace kernelmill::detail
