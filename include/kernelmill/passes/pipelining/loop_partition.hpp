// Finds the trips of a loop that need no masks: from the edges of its dimension and of its range, and from the user's
// own comparisons of indices.
#pragma once

#include <kernelmill/analysis/trip_ranges.hpp>

namespace kernelmill::detail {

/// Leaves the trips on which an `edge_only` in the loop does nothing. Returns false if it cannot tell.
KERNELMILL_INLINE bool require_no_edge(kernel_graph& data, trip_solver& solver, op_id loop, op_id edge);

class loop_partition {
public:
    KERNELMILL_INLINE loop_partition(kernel_graph& data, op_id loop);

    trip_range steady;
    /// On those trips, every place of the loop's tile exists.
    bool interior = false;
    /// The work outside the fills is less on those trips.
    bool saves_work = false;

    /// A copy of some operations of the loop, for those trips.
    KERNELMILL_INLINE op_list without_masks(op_list const& work) const;

private:
    KERNELMILL_INLINE bool assume(trip_solver& solver, expr condition, bool truth, int levels = 8);
    KERNELMILL_INLINE bool assume_masks(trip_solver& solver, op::assign const& assignment);

    kernel_graph& data_;
    /// Conditions, each with the constant that stands for it.
    lean_vector<std::pair<expr, expr>> assumed_;
    /// The rings whose edges need no clearing.
    id_set<coordinate_id> cleared_;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/pipelining/loop_partition.ipp>
#endif
