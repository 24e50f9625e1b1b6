// Rules that compose an operation on a type that a back end lacks it for.
#include <kernelmill/expr/formula.hpp>
#include <kernelmill/expr/legalize.hpp>

namespace kernelmill::detail {
namespace rules {

inline expr compare_booleans(rule_site const& at) {
    if (at.operand_type() != value_type::boolean) {
        return {};
    }
    formula const differ = formula{&at.pool, at.left()} ^ formula { &at.pool, at.right() };
    return at.is<ex::equal>() ? ~differ : differ;
}

/// What only moves a narrow value moves its bits in a word.
inline expr move_in_word(rule_site const& at) {
    if (bits_of(at.type) >= 32 || (at.type == value_type::boolean && at.is<ex::select>())) {
        return {};
    }
    expr_kind const change = is_float(at.type) ? expr_kind{ex::reinterpret{}} : ex::convert{};
    expr_operands operands = at.operands;
    for (expr& operand : operands) {
        operand =
            at.pool.type_of(operand) == at.type ? simplified(at.pool, change, value_type::u32, {operand}) : operand;
    }
    return simplified(at.pool, change, at.type, {simplified(at.pool, at.kind, value_type::u32, operands)});
}

inline expr narrow_high_product(rule_site const& at) {
    value_type const wide = widened(at.type);
    return bits_of(at.type) < 32
               ? (formula{&at.pool, at.left()}.as(wide) * formula{&at.pool, at.right()}.as(wide) >> bits_of(at.type))
                     .as(at.type)
               : expr{};
}

inline expr compute_in_32_bits(rule_site const& at) {
    value_type const narrow = at.operand_type();
    if (bits_of(narrow) >= 32 || narrow == value_type::boolean) {
        return {};
    }
    expr_operands operands = at.operands;
    for (expr& operand : operands) {
        operand = at.pool.type_of(operand) == narrow ? formula{&at.pool, operand}.as(widened(narrow)) : operand;
    }
    value_type const result = at.type == narrow ? widened(narrow) : at.type;
    return formula{&at.pool, simplified(at.pool, at.kind, result, operands)}.as(at.type);
}

inline expr extreme_of_64_bits(rule_site const& at) {
    if (!is_integer(at.type) || bits_of(at.type) != 64) {
        return {};
    }
    formula const a{&at.pool, at.left()};
    formula const b{&at.pool, at.right()};
    return at.is<ex::minimum>() ? select(a < b, a, b) : select(a < b, b, a);
}

/// Long multiplication on words. A negative factor read without its sign is 2^64 too large.
inline expr high_product_of_64_bits(rule_site const& at) {
    if (bits_of(at.type) != 64) {
        return {};
    }
    formula const a{&at.pool, at.left()};
    formula const b{&at.pool, at.right()};
    auto const wide = [](formula word) { return word.as(value_type::u64); };
    auto const product = [](formula x, formula y) { return concatenate_words(x * y, x.apply(ex::multiply_high{}, y)); };
    formula const first =
        product(a.high_word(), b.low_word()) + wide(a.low_word().apply(ex::multiply_high{}, b.low_word()));
    formula const second = product(a.low_word(), b.high_word()) + wide(first.low_word());
    formula const high =
        (product(a.high_word(), b.high_word()) + wide(first.high_word()) + wide(second.high_word())).as(at.type);
    return is_signed(at.type) ? high - (a >> 63 & b) - (b >> 63 & a) : high;
}

} // namespace rules

KERNELMILL_INLINE rule_list type_rules() {
    using namespace ex;
    constexpr std::uint64_t arithmetic =
        comparison_kinds |
        any_kind_of<negate, absolute, ex::round, bit_not, add, subtract, multiply, divide, modulo, minimum, maximum,
                    shift_left, shift_right, bit_and, bit_or, bit_xor, multiply_add>;
    static constexpr rewrite_rule all[]{
        {"compare booleans", any_kind_of<equal, not_equal>, rules::compare_booleans},
        {"move in word", any_kind_of<ex::select, from_lane>, rules::move_in_word},
        {"narrow high product", any_kind_of<multiply_high>, rules::narrow_high_product},
        {"compute in 32 bits", arithmetic, rules::compute_in_32_bits},
        {"extreme of 64 bits", any_kind_of<minimum, maximum>, rules::extreme_of_64_bits},
        {"high product of 64 bits", any_kind_of<multiply_high>, rules::high_product_of_64_bits},
    };
    return all;
}

} // namespace kernelmill::detail
