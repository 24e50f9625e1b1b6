// Keeps matrix instructions that run in the background busy while a loop does its other work.
//
// A loop that only multiplies finishes each trip's multiplies in the next. In one with vector work between two
// multiplies, the last is deferred: it starts just after the next trip's first, and runs under that trip's vector work.
// Several waves also take turns to start theirs, so that one's vector work lies under the others' multiplies.
#pragma once

#include <kernelmill/graph/kernel_graph.hpp>
#include <kernelmill/support/config.hpp>

namespace kernelmill::detail {

/// For a loop that only multiplies. Returns what is to stand in its place.
KERNELMILL_INLINE op_list finish_in_next_trip(kernel_graph& data, op_id loop);

/// Whether a body has that vector work, and its last multiply can wait for the next trip.
KERNELMILL_INLINE bool can_defer_multiply(kernel_graph const& data, body_id body);

/// For such a body, or any copy of it: the first trip, which has nothing to finish; a later one; and what follows the
/// last. `counter` stands at the trip in each.
KERNELMILL_INLINE op_list opening_trip(kernel_graph& data, op_list const& body);
KERNELMILL_INLINE op_list overlapped_trip(kernel_graph& data, op_list const& body, coordinate_id counter);
KERNELMILL_INLINE op_list deferred_multiply(kernel_graph& data, op_list const& body);

/// If a body unpacks operands, has the waves take turns to multiply, so that they do not all unpack at the same time.
KERNELMILL_INLINE void unpack_in_turns(kernel_graph& data, body_id body);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/pipelining/overlap_multiplies.ipp>
#endif
