// What the reductions of a tile share: their operand, and the layouts in which blocks can be reduced without LDS.
#pragma once

#include <kernelmill/graph/kernel_graph.hpp>
#include <kernelmill/layout/tile_layouts.hpp>

namespace kernelmill::detail {

/// Assigns a new tile the operand of a reduction in the type that it works in, with the identity past the extent.
KERNELMILL_INLINE op::assign masked_operand(kernel_graph& data, formula operand, dimension_set spanned, int along,
                                            expr_kind combine);

/// How many of a digit's steps stay among the elements that are combined.
constexpr int steps_combined(layout_digit digit, op::combination const& fold) {
    if (digit.axis != fold.dimension || digit.size == 1) {
        return 1;
    }
    return fold.block == 0                  ? digit.size
           : fold.block % digit.stride == 0 ? std::gcd(digit.size, fold.block / digit.stride)
                                            : 1;
}

/// The bits in which the lanes that hold one block of the source differ; nothing if they cannot exchange registers.
KERNELMILL_INLINE std::optional<int> block_lane_bits(kernel_graph const& data, op::combination const& fold);

/// For a tile that has a layout, one over the same work-items with its runs along `inner`, in multiples of `unit`.
KERNELMILL_INLINE lane_layout layout_along(kernel_graph const& data, coord::tile const& tile, int inner, int widest,
                                           int unit);

/// A layout for the source in which they can.
KERNELMILL_INLINE lane_layout layout_for_blocks(kernel_graph const& data, op::combination const& fold);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/lowering/folds.ipp>
#endif
