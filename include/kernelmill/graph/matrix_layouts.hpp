// Extends the layouts of a matrix instruction over the waves of a workgroup and the blocks of a wave.
#pragma once

#include <kernelmill/graph/kernel_graph.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE matrix_instruction const& instruction_of(kernel_graph const& data, op::product const& product);

KERNELMILL_INLINE void lay_out_sums(kernel_graph& data, op::product const& product);

/// A tile for operand a or b of `repeats` instructions in a row along k. Each lane takes its part of all of them from
/// one place. That permutes k, but alike in both operands.
KERNELMILL_INLINE coordinate_id add_fragment(kernel_graph& data, op::product const& product, bool is_a, int repeats);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/graph/matrix_layouts.ipp>
#endif
