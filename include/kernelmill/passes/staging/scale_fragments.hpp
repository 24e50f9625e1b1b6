// Brings block scales to the lanes in which a matrix instruction wants them.
#pragma once

#include <kernelmill/graph/kernel_graph.hpp>

namespace kernelmill::detail {

/// The path that the scales in a tensor take.
KERNELMILL_INLINE scale_path path_of_scales(kernel_graph const& data, coordinate_id tensor);
/// One slot for those that go through LDS.
KERNELMILL_INLINE coord::ring ring_for_scales(kernel_graph& data, coordinate_id tensor, int along,
                                              op::product const& product);

/// For `op::product::interleave`, while the scales are still tensors.
KERNELMILL_INLINE int interleave_for(kernel_graph const& data, op::product const& product);

/// Adds to `list` what reads the scales of operand a or b from their ring or tensor. Returns their tile, or none if the
/// operand has no scales.
KERNELMILL_INLINE coordinate_id read_scales(kernel_graph& data, op::product const& product, bool is_a, op_list& list);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/staging/scale_fragments.ipp>
#endif
