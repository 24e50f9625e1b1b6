#include <kernelmill/amdgpu/selection/integers.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail::amdgpu {

KERNELMILL_INLINE element emit_bitwise(builder& out, word_operation const& function, element const& first,
                                       element const& second) {
    operand const low = function(out, first.low, second.low);
    return {first.type, low, first.high ? function(out, first.high, second.high) : operand{}};
}

KERNELMILL_INLINE operand emit_wide_vector_add(builder& out, element const& left, element const& right) {
    if (!out.has(op::v_lshl_add_u64)) {
        // The low words have carried if their sum is less than one of them.
        operand const low = out.vector(op::v_add_u32, left.low, right.low);
        operand const carried = emit_comparison(out, relation::less, {.low = low}, {.low = right.low});
        operand const carry = out.vector(op::v_cndmask_b32, constant(0), constant(1), carried);
        return out.join(storage::vector, std::array{low, out.vector(op::v_add3_u32, left.high, right.high, carry)});
    }
    operand const first = as_pair(out, left);
    operand const second = as_pair(out, right);
    return out.vector_into(out.fresh(storage::vector, 2), op::v_lshl_add_u64, {first, constant(0), second});
}

/// SCC is left as the carry out of the high word.
inline element with_scalar_carry(builder& out, opcode const& on_low, opcode const& on_high, element const& left,
                                 element const& right) {
    operand const low = out.scalar(on_low, left.low, right.low);
    return {left.type, low, out.scalar(on_high, left.high, right.high)};
}

KERNELMILL_INLINE element emit_integer_add(builder& out, element const& left, element const& right) {
    if (!left.high) {
        return {left.type, word::add(out, left.low, right.low)};
    }
    return left.is_per_lane() || right.is_per_lane()
               ? from_pair(left.type, emit_wide_vector_add(out, left, right))
               : with_scalar_carry(out, op::s_add_u32, op::s_addc_u32, left, right);
}

KERNELMILL_INLINE element emit_integer_subtract(builder& out, element const& left, element const& right) {
    if (!left.high) {
        return {left.type, word::subtract(out, left.low, right.low)};
    }
    if (!left.is_per_lane() && !right.is_per_lane()) {
        return with_scalar_carry(out, op::s_sub_u32, op::s_subb_u32, left, right);
    }
    element const one{left.type, constant(1), constant(0)};
    return emit_integer_add(out, left, emit_integer_add(out, emit_bitwise(out, word::bit_not, right), one));
}

KERNELMILL_INLINE element emit_integer_multiply(builder& out, element const& left, element const& right) {
    element product{left.type, word::multiply(out, left.low, right.low)};
    if (!left.high) {
        return product;
    }
    product.high = word::multiply_high(out, left.low, right.low);
    for (auto const& [low, high] : {std::pair{left.low, right.high}, std::pair{right.low, left.high}}) {
        if (high != constant(0)) {
            product.high = word::add(out, product.high, word::multiply(out, low, high));
        }
    }
    return product;
}

KERNELMILL_INLINE element emit_shift(builder& out, element const& bits, operand by, bool leftwards) {
    std::size_t const which = leftwards ? 0 : is_signed(bits.type) ? 2 : 1;
    if (!bits.high) {
        constexpr std::array on_words{&word::shift_left, &word::shift_right, &word::signed_shift_right};
        return {bits.type, (*on_words.at(which))(out, bits.low, by)};
    }
    constexpr std::array on_scalar{&op::s_lshl_b64, &op::s_lshr_b64, &op::s_ashr_i64};
    constexpr std::array on_vector{&op::v_lshlrev_b64, &op::v_lshrrev_b64, &op::v_ashrrev_i64};
    operand const wide = as_pair(out, bits);
    return from_pair(bits.type, bits.is_per_lane() || by.is_per_lane()
                                    ? out.vector_into(out.fresh(storage::vector, 2), *on_vector.at(which), {by, wide})
                                    : out.scalar_into(out.fresh(storage::scalar, 2), *on_scalar.at(which), wide, by));
}

KERNELMILL_INLINE operand emit_extract_bits(builder& out, operand bits, operand first, operand count, bool has_sign) {
    if (bits.is_per_lane() || first.is_per_lane() || count.is_per_lane()) {
        return out.vector(has_sign ? op::v_bfe_i32 : op::v_bfe_u32, bits, first, count);
    }
    // The scalar form has the count in the upper half of the same operand.
    operand const field = first.is_register() || count.is_register()
                              ? word::bit_or(out, first, word::shift_left(out, count, constant(16)))
                              : constant(first.index | count.index << 16U);
    return out.scalar(has_sign ? op::s_bfe_i32 : op::s_bfe_u32, bits, field);
}

/// The CDNA4 ISA guide defines V_PRNG_B32 as (x << 1) ^ (197 if bit 31 of x is set).
KERNELMILL_INLINE operand emit_random_step(builder& out, operand state) {
    if (state.is_per_lane() && out.has(op::v_prng_b32)) {
        return out.vector(op::v_prng_b32, state);
    }
    operand const feedback = word::bit_and(out, word::signed_shift_right(out, state, constant(31)), constant(197));
    return word::bit_xor(out, word::shift_left(out, state, constant(1)), feedback);
}

KERNELMILL_INLINE element emit_resize(builder& out, element const& from, value_type to) {
    int const bits = bits_of(from.type);
    std::optional<instruction> const maker =
        bits <= 32 && from.byte == 0 && from.low.is_per_lane() ? out.maker_of(from.low) : std::nullopt;
    if (maker && maker->op == &op::v_lshrrev_b32 && maker->sources[0] == constant(16) &&
        maker->sources[1].in == storage::vector && !out.is_rewritten(maker->sources[1]) && bits == 32 &&
        bits_of(to) == 16) {
        return {to, maker->sources[1], {}, 2};
    }
    if (bits_of(to) <= bits) {
        return {to, from.low, bits_of(to) == 64 ? from.high : operand{}, from.byte};
    }
    bool const has_sign = is_signed(from.type);
    bool const is_clean = !has_sign && maker && maker->op == &op::v_bfe_u32 &&
                          maker->sources[2].in == storage::constant &&
                          std::cmp_less_equal(maker->sources[2].index, bits);
    operand const low = bits < 32 && !is_clean
                            ? emit_extract_bits(out, from.low, constant(8 * from.byte), constant(bits), has_sign)
                            : from.low;
    if (bits_of(to) < 64) {
        return {to, low};
    }
    return {to, low, has_sign ? word::signed_shift_right(out, low, constant(31)) : constant(0)};
}

/// The scalar unit tests 64 bits only for equality. Their order is the borrow of a subtraction, once signs are flipped.
inline void set_scc_if_less(builder& out, element left, element right) {
    if (is_signed(left.type)) {
        left.high = word::bit_xor(out, left.high, constant(1U << 31U));
        right.high = word::bit_xor(out, right.high, constant(1U << 31U));
    }
    with_scalar_carry(out, op::s_sub_u32, op::s_subb_u32, left, right);
}

inline operand compare_on_scalar_unit(builder& out, relation which, element const& left, element const& right) {
    bool const inverted = left.high && which == relation::less_equal;
    if (!left.high) {
        constexpr std::array without_sign{&op::s_cmp_lt_u32, &op::s_cmp_le_u32, &op::s_cmp_eq_u32, &op::s_cmp_lg_u32};
        constexpr std::array with_sign{&op::s_cmp_lt_i32, &op::s_cmp_le_i32, &op::s_cmp_eq_u32, &op::s_cmp_lg_u32};
        out.scalar_into({}, *(is_signed(left.type) ? with_sign : without_sign).at(static_cast<std::size_t>(which)),
                        left.low, right.low);
    } else if (which == relation::less || which == relation::less_equal) {
        set_scc_if_less(out, inverted ? right : left, inverted ? left : right);
    } else {
        operand const first = as_pair(out, left);
        out.scalar_into({}, which == relation::equal ? op::s_cmp_eq_u64 : op::s_cmp_lg_u64, first, as_pair(out, right));
    }
    return out.scalar_into(out.fresh_mask(), op::mask_select, inverted ? constant(0) : all_lanes,
                           inverted ? all_lanes : constant(0));
}

KERNELMILL_INLINE operand emit_comparison(builder& out, relation which, element const& left, element const& right) {
    if (is_integer(left.type) && !left.is_per_lane() && !right.is_per_lane()) {
        return compare_on_scalar_unit(out, which, left, right);
    }
    constexpr std::array rows{&op::v_cmp_lt, &op::v_cmp_le, &op::v_cmp_eq, &op::v_cmp_ne};
    constexpr std::array columns{value_type::u32, value_type::i32, value_type::u64,
                                 value_type::i64, value_type::f32, value_type::f64};
    opcode const& compare =
        rows.at(static_cast<std::size_t>(which))->at(ranges::find(columns, left.type) - columns.begin());
    operand const first = as_operand(out, left);
    return out.vector_into(out.fresh_mask(), compare, {first, as_operand(out, right)});
}

} // namespace kernelmill::detail::amdgpu
