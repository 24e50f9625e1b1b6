// Extends the layouts of a matrix instruction over the waves of a workgroup and the blocks of a wave.
#pragma once

#include <kernelmill/graph/kernel_graph.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE matrix_instruction const& instruction_of(kernel_graph const& data, op::product const& product);

KERNELMILL_INLINE lane_layout accumulator_layout_of(kernel_graph const& data, op::product const& product);
KERNELMILL_INLINE void lay_out_accumulator(kernel_graph& data, op::product const& product);

/// A multiply from registers goes along k in slices, each as deep as one of the widest reads of LDS can feed.
struct slice_order {
    int depth = 1;
    /// So many slices take the blocks of their part of k in turn. A lane's scales for them are then neighbours.
    int interleave = 1;
    int block = 1;

    int first_of(int slice) const { return slice / interleave * interleave * depth + slice % interleave * block; }
};

KERNELMILL_INLINE slice_order slices_of(kernel_graph const& data, op::product const& product);

/// Of one block of operand a or b in one slice, along the instruction's axes. It may permute k, but then alike in both
/// operands and their scales.
KERNELMILL_INLINE lane_layout fragment_order(kernel_graph const& data, op::product const& product, bool is_a);

/// Of operand a or b, with all its slices.
KERNELMILL_INLINE lane_layout whole_operand_layout(kernel_graph const& data, op::product const& product, bool is_a);

/// A tile for operand a or b of one slice.
KERNELMILL_INLINE coordinate_id add_fragment(kernel_graph& data, op::product const& product, bool is_a);

/// A tile of one scale for each block of a whole operand. `order` is along the instruction's m and k, and spans `rows`.
KERNELMILL_INLINE coordinate_id add_scales(kernel_graph& data, op::product const& product, bool is_a, lane_layout order,
                                           int rows);

/// Of the promoted scales of operand a or b: a lane holds those of its sums, one for each part of k that is summed
/// apart.
KERNELMILL_INLINE lane_layout promoted_scale_layout(kernel_graph const& data, op::product const& product, bool is_a);

/// Whether a tile can be operand a or b as it lies in registers. Each wave must need only its own rows of it.
KERNELMILL_INLINE bool can_come_from_registers(kernel_graph const& data, op::product const& product, bool is_a);

KERNELMILL_INLINE void lay_out_whole_operand(kernel_graph& data, op::product const& product, bool is_a);

/// How many places along k are summed apart, in other registers, before they join the accumulator; or 0.
KERNELMILL_INLINE int summed_apart(kernel_graph const& data, op::product const& product);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/staging/matrix_layouts.ipp>
#endif
