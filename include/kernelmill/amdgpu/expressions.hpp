// Instructions for each kind of expression. Uniform integers stay on the scalar unit, and a boolean is a mask of lanes
// in a pair of SGPRs.
#pragma once

#include <kernelmill/amdgpu/builder.hpp>
#include <kernelmill/expr/kinds.hpp>

namespace kernelmill::detail::amdgpu {

/// Where one element is.
struct element {
    value_type type = value_type::u32;
    operand low;
    /// Of a u64. The two words need not be neighbours.
    operand high;
    bool upper_half = false;
    /// Of a boolean: all lanes agree.
    bool uniform_mask = false;
    /// Of a 16-bit float: the f32 that it was rounded from, if that is still there.
    operand unrounded;
};

/// What the hardware hands to a wave, as the kernel descriptor asks.
struct wave_inputs {
    operand arguments;
    operand workgroup;
    operand work_item;
};

KERNELMILL_INLINE element emit_expression(builder& out, wave_inputs const& inputs, expr_node const& node,
                                          std::span<element const> operands);

/// The sum of two u64s, in a pair of VGPRs.
KERNELMILL_INLINE operand emit_wide_vector_add(builder& out, element const& left, element const& right);

/// The elements side by side in consecutive per-lane registers.
KERNELMILL_INLINE operand emit_gather(builder& out, std::span<element const> elements);

KERNELMILL_INLINE void emit_move(builder& out, element const& to, element const& from);

} // namespace kernelmill::detail::amdgpu

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/amdgpu/expressions.ipp>
#endif
