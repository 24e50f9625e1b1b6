// Brings block scales to the lanes in which a matrix instruction wants them.
#pragma once

#include <kernelmill/graph/kernel_graph.hpp>

namespace kernelmill::detail {

/// The path that the scales in a tensor take. Swizzled ones already lie as the lanes want them.
inline scale_path path_of_scales(kernel_graph const& data, coordinate_id tensor) {
    scale_path const wanted = data.cut.options.scales;
    return wanted != scale_path::chosen                   ? wanted
           : data.at<coord::tensor>(tensor).lies.swizzled ? scale_path::direct
                                                          : scale_path::lds;
}

/// For `op::product::interleave`, while the scales are still tensors.
KERNELMILL_INLINE int interleave_for(kernel_graph const& data, op::product const& product);

/// A tile that holds each scale of a ring once, in a layout that suits their tensor.
KERNELMILL_INLINE coordinate_id add_scales_to_stage(kernel_graph& data, coord::ring const& ring, coordinate_id tensor);

/// Adds to `list` what reads the scales of operand a or b from their ring or tensor. Returns their tile, or none if the
/// operand has no scales.
KERNELMILL_INLINE coordinate_id read_scales(kernel_graph& data, op::product const& product, bool is_a, op_list& list);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/graph/scale_fragments.ipp>
#endif
