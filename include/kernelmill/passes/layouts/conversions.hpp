// The operations that give a tile the elements of another, which lies differently in the lanes. Both have their
// layouts.
#pragma once

#include <kernelmill/graph/kernel_graph.hpp>
#include <kernelmill/support/config.hpp>

namespace kernelmill::detail {

/// By exchanges between lanes where a few will do, and otherwise through LDS.
KERNELMILL_INLINE op_list add_conversion(kernel_graph& data, coordinate_id tile, coordinate_id source);

/// Through LDS.
KERNELMILL_INLINE op_id add_relayout(kernel_graph& data, coordinate_id tile, coordinate_id source,
                                     bounded_vector<layout_digit, 2> const& slices = {});

/// The LDS for that, which suits both layouts.
KERNELMILL_INLINE coordinate_id add_transit_ring(kernel_graph& data, coordinate_id tile, coordinate_id source,
                                                 bounded_vector<layout_digit, 2> const& slices = {});

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/layouts/conversions.ipp>
#endif
