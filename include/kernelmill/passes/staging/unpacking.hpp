// The work that lanes do on an operand between LDS and the matrix unit: unpacking narrow elements, and computing
// scales.
#pragma once

#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/graph/kernel_graph.hpp>

namespace kernelmill::detail {

/// The loads and assignments of `body` that compute `tile` and serve nothing else, in order. None if any other
/// operation of `body` takes part.
KERNELMILL_INLINE op_list private_slice(kernel_graph const& data, tracer const& trace, body_id body,
                                        coordinate_id tile);
/// Gives what the last assignment of a slice computes from scales alone an assignment of its own, so that it is
/// computed once for each block. Returns those, which must stand just before it.
KERNELMILL_INLINE op_list separate_scale_work(kernel_graph& data, op_list const& slice, int k);
/// A tile that holds each element of a `block_ring` once, for the way from `tensor` to there.
KERNELMILL_INLINE coordinate_id add_blocks_to_stage(kernel_graph& data, coord::ring const& ring, coordinate_id tensor);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/staging/unpacking.ipp>
#endif
