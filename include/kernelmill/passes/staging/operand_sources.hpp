// Where an operand of a multiply comes from, and what it holds at the places along k that do not exist.
#pragma once

#include <kernelmill/analysis/tracer.hpp>

namespace kernelmill::detail {

/// The operations of `body` that compute `tile`, in order, if they can run early and on any wave; else none.
KERNELMILL_INLINE op_list independent_slice(kernel_graph const& data, tracer const& trace, body_id body,
                                            coordinate_id tile);

/// An operand that is a tile of a tensor, but for zeros where `condition`, if there is one, is false.
struct copied_operand {
    op_id load;
    expr condition;
};

/// Has no load if the slice computes anything else.
KERNELMILL_INLINE copied_operand as_copy(kernel_graph& data, op_list const& slice);

/// The first load of a slice that has all of `spanned`; else its first operation.
KERNELMILL_INLINE op_id main_load(kernel_graph const& data, op_list const& slice, dimension_set spanned);

/// Whether an operation is a load that gives zeros past the extent of k. A function of those, a gather by them, and
/// a view that goes on through its tensor need not be zero.
KERNELMILL_INLINE bool ends_in_zeros(kernel_graph const& data, op_id writer, int k);

/// Zeroes in a ring's current tile what a copy has brought for places that do not exist along `masked`, or where
/// `condition` is false.
KERNELMILL_INLINE op_id add_edge_clearing(kernel_graph& data, coordinate_id ring, dimension_set masked, expr condition);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/staging/operand_sources.ipp>
#endif
