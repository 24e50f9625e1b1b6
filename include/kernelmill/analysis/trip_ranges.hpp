// Finds the trips of a loop on which conditions hold for every element of the current tiles.
#pragma once

#include <kernelmill/analysis/index_values.hpp>

namespace kernelmill::detail {

/// Values of a loop's counter, which lie within the loop's own. `first` is not above `end`.
struct trip_range {
    formula first;
    formula end;
};

/// Starts with all of a loop's trips.
class trip_solver {
public:
    KERNELMILL_INLINE trip_solver(kernel_graph& data, op_id loop);

    /// Leaves the trips on which every place of the loop's tile exists. Returns false, and leaves all, if the loop has
    /// no tiles, or does not step through them evenly.
    KERNELMILL_INLINE bool require_interior();

    /// Leaves trips on which `condition`, an index value, is `truth` for every element. Returns false, and leaves all,
    /// if it does not change from trip to trip, or is not made of comparisons of affine forms. With `exactly`, it must
    /// also be the opposite on every other trip.
    KERNELMILL_INLINE bool require(expr condition, bool truth, bool exactly = false);

    KERNELMILL_INLINE trip_range range() const;

private:
    /// `per_trip` times the counter, plus `rest`, which is an i64, plus multiples of the places within the tiles.
    struct exact_sum {
        affine_form form;
        /// It may wrap, and is right only on the trips where it does not.
        bool may_wrap = false;
    };

    KERNELMILL_INLINE bool narrow(expr condition, bool truth, bool exactly);
    KERNELMILL_INLINE std::optional<exact_sum> exact_sum_of(expr side) const;
    KERNELMILL_INLINE void require_order(affine_form const& low, affine_form const& high, int gap);

    kernel_graph& data_;
    op::for_loop loop_;
    std::optional<tile_sweep> sweep_;
    /// The other indices that change within the loop.
    id_set<coordinate_id> changing_;
    trip_range range_;
    bool is_interior_ = false;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/analysis/trip_ranges.ipp>
#endif
