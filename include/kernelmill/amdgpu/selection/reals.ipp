#include <kernelmill/amdgpu/selection/reals.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>

namespace kernelmill::detail::amdgpu {

inline std::array<operand, 3> whole_operands(builder& out, std::span<element const> operands) {
    std::array<operand, 3> sources{};
    ranges::transform(operands, sources.begin(), [&](element const& each) { return as_operand(out, each); });
    return sources;
}

KERNELMILL_INLINE element emit_on_vector_unit(builder& out, opcode const& op, value_type result,
                                              std::span<element const> operands) {
    bool const wide = bits_of(result) == 64;
    operand const made = out.vector_into(out.fresh(storage::vector, wide ? 2 : 1), op, whole_operands(out, operands));
    return wide ? from_pair(result, made) : element{result, made};
}

KERNELMILL_INLINE element emit_negate(builder& out, element real) {
    operand& top = real.high ? real.high : real.low;
    top = word::bit_xor(out, top, constant(1U << 31U));
    return real;
}

KERNELMILL_INLINE element emit_absolute(builder& out, element real) {
    operand& top = real.high ? real.high : real.low;
    top = word::bit_and(out, top, constant(~0U >> 1U));
    return real;
}

inline element greatest_of_three(builder& out, std::span<element const> operands) {
    std::array<operand, 3> sources = whole_operands(out, operands);
    ranges::transform(sources, sources.begin(), [&](operand each) { return out.in_vector(each); });
    auto const is_unordered = [&](operand one, operand other) {
        return out.vector_into(out.fresh_mask(), op::v_cmp_u_f32, {one, other});
    };
    operand const first = is_unordered(sources[0], sources[1]);
    operand const is_nan = out.scalar_into(out.fresh_mask(), op::mask_or, first, is_unordered(sources[2], sources[2]));
    return {value_type::f32,
            out.vector(op::v_cndmask_b32, out.vector(op::v_max3_f32, sources[0], sources[1], sources[2]), constant(~0U),
                       is_nan)};
}

/// The hardware's usual minimum and maximum return the operand that is not NaN. A top word of all ones makes a NaN.
KERNELMILL_INLINE element emit_real_extreme(builder& out, std::span<element const> operands, bool greatest,
                                            bool keeps_nan) {
    bool const wide = operands[0].type == value_type::f64;
    if (greatest && !wide && out.has(op::v_maximum3_f32)) {
        return emit_on_vector_unit(out, op::v_maximum3_f32, value_type::f32,
                                   std::array{operands[0], operands[1], operands.back()});
    }
    if (operands.size() == 3) {
        return keeps_nan ? greatest_of_three(out, operands)
                         : emit_on_vector_unit(out, op::v_max3_f32, value_type::f32, operands);
    }
    opcode const& extreme = greatest ? (wide ? op::v_max_f64 : op::v_max_f32) : (wide ? op::v_min_f64 : op::v_min_f32);
    if (!keeps_nan) {
        return emit_on_vector_unit(out, extreme, operands[0].type, operands);
    }
    operand const is_nan =
        out.vector_into(out.fresh_mask(), wide ? op::v_cmp_u_f64 : op::v_cmp_u_f32, whole_operands(out, operands));
    element result = emit_on_vector_unit(out, extreme, operands[0].type, operands);
    operand& top = wide ? result.high : result.low;
    top = out.vector(op::v_cndmask_b32, top, constant(~0U), is_nan);
    return result;
}

inline operand widen_float(builder& out, element const& narrow) {
    if (narrow.type == value_type::bf16) {
        return narrow.byte != 0 ? word::bit_and(out, narrow.low, constant(0xffff0000U))
                                : word::shift_left(out, narrow.low, constant(16));
    }
    operand const bits = at_start_of_word(out, narrow);
    // A 16-bit operand has other inline constants than a word has.
    return out.vector(op::v_cvt_f32_f16, bits.in == storage::constant ? out.in_vector(bits) : bits);
}

inline element narrow_float(builder& out, operand wide, value_type to) {
    element result{.type = to, .unrounded = out.is_rewritten(wide) ? operand{} : wide};
    if (to == value_type::f16) {
        result.low = out.vector(op::v_cvt_f16_f32, wide);
    } else if (out.has(op::v_cvt_pk_bf16_f32)) {
        result.low = out.vector(op::v_cvt_pk_bf16_f32, wide, wide);
    } else {
        // Half a unit, less one if the kept part is even, rounds to nearest even. It could carry out of a NaN.
        operand const is_nan = out.vector_into(out.fresh_mask(), op::v_cmp_u_f32, {wide, wide});
        operand const odd = out.vector(op::v_bfe_u32, wide, constant(16), constant(1));
        operand const rounded = out.vector(op::v_add3_u32, wide, odd, out.in_vector(constant(0x7fff)));
        result.low = out.vector(op::v_cndmask_b32, rounded, constant(0x7fc00000), is_nan);
        result.byte = 2;
    }
    return result;
}

/// One instruction converts any byte of a word, and two masks put its eight codes of 4 bits into bytes. None unless the
/// integer is such a field.
inline operand convert_field(builder& out, operand integer) {
    std::optional<instruction> const maker = out.maker_of(integer);
    if (!maker || maker->op != &op::v_bfe_u32 || maker->sources[0].in != storage::vector ||
        maker->sources[1].in != storage::constant ||
        (maker->sources[2] != constant(4) && maker->sources[2] != constant(8)) ||
        maker->sources[1].index % maker->sources[2].index != 0 || maker->sources[1].index >= 32) {
        return {};
    }
    auto const shared = [&](opcode const& op, std::uint32_t number, operand word) {
        operand const known = out.recent_result(op, constant(number), word);
        return known ? known : out.vector(op, constant(number), word);
    };
    std::uint32_t const first = maker->sources[1].index;
    operand word = maker->sources[0];
    if (maker->sources[2] == constant(4)) {
        word = shared(op::v_and_b32, 0x0f0f'0f0f, first % 8 == 0 ? word : shared(op::v_lshrrev_b32, 4, word));
    }
    return out.vector(op::v_cvt_f32_ubyte.at(first / 8), word);
}

KERNELMILL_INLINE element emit_real_conversion(builder& out, element const& from, value_type to) {
    if (is_narrow_float(from.type)) {
        return {to, widen_float(out, from)};
    }
    if (is_narrow_float(to)) {
        return narrow_float(out, out.in_vector(from.low), to);
    }
    if (operand const converted =
            to == value_type::f32 && is_integer(from.type) ? convert_field(out, from.low) : operand{}) {
        return {to, converted};
    }
    struct conversion {
        value_type to;
        value_type from;
        opcode const& op;
    };
    using type = value_type;
    // Those to an integer round towards zero, clamp, and give 0 for NaN.
    static constexpr conversion conversions[]{
        {type::f32, type::f64, op::v_cvt_f32_f64}, {type::f64, type::f32, op::v_cvt_f64_f32},
        {type::f32, type::u32, op::v_cvt_f32_u32}, {type::f32, type::i32, op::v_cvt_f32_i32},
        {type::f64, type::u32, op::v_cvt_f64_u32}, {type::f64, type::i32, op::v_cvt_f64_i32},
        {type::u32, type::f32, op::v_cvt_u32_f32}, {type::i32, type::f32, op::v_cvt_i32_f32},
        {type::u32, type::f64, op::v_cvt_u32_f64}, {type::i32, type::f64, op::v_cvt_i32_f64}};
    auto const* const found = std::find_if(std::begin(conversions), std::end(conversions), [&](conversion const& each) {
        return each.to == to && each.from == from.type;
    });
    ensure(found != std::end(conversions), "no instruction converts {} to {}", name_of(from.type), name_of(to));
    return emit_on_vector_unit(out, found->op, to, {&from, 1});
}

} // namespace kernelmill::detail::amdgpu
