// Which tiles, and which steps of their sums, a cluster takes: `work_shares`, as its workgroups compute it.
#pragma once

#include <kernelmill/graph/kernel_graph.hpp>

namespace kernelmill::detail {

/// A cluster goes through its shared tiles from the last to the first, and then through its whole ones. So all start
/// with the first steps of a sum and end with the last, and find each other's operands in the cache.
class work_order {
public:
    explicit work_order(kernel_graph& data) : data_(data) {}

    formula given(ex::sharing_value which) const {
        bool const is_address = which == ex::sharing_value::workspace;
        return data_.of(data_.pool.leaf(ex::sharing{}, is_address ? value_type::u64 : value_type::u32,
                                        static_cast<std::uint64_t>(which),
                                        is_address ? expr_facts{evaluation_time::launch, true}
                                                   : expr_facts{evaluation_time::launch, true, most_extent, 1}));
    }
    formula clusters() const { return given(ex::sharing_value::clusters); }
    formula cluster() const { return data_.launched_workgroup() / data_.tiling.cluster_size(); }
    formula rank() const { return data_.launched_workgroup() % data_.tiling.cluster_size(); }
    formula visit() const { return data_.visit.counter ? data_.value_of(data_.visit.counter) : data_.number(0); }

    formula visits() const {
        formula const whole = data_.of(data_.tiles).as(value_type::u32) - shared_tiles();
        if (zigzags()) {
            return whole / clusters() +
                   select(place_in_round(whole / clusters()) < whole % clusters(), data_.number(1), data_.number(0));
        }
        return shared_visits() + (whole + clusters() - 1 - cluster()) / clusters();
    }
    formula tile_of_visit() const {
        if (zigzags()) {
            return data_.work_of_tiles == tile_work::falling ? visit() * clusters() + place_in_round(visit())
                                                             : tile_from_either_end();
        }
        return if_shared(last_shared_tile() - visit(),
                         shared_tiles() + cluster() + (visit() - shared_visits()) * clusters());
    }
    // Of the current tile's sum.
    formula first_step() const { return if_shared(start().at_least(tile_start()) - tile_start(), data_.number(0)); }
    formula end_step(int summed) const {
        return if_shared((end() - tile_start()).at_most(data_.tile_count(summed)), data_.tile_count(summed));
    }
    /// The clusters that share it are neighbours.
    formula last_owner() const { return (tile_start() + steps() - 1) / share(); }
    formula other_owners() const { return if_shared(last_owner() - tile_start() / share(), data_.number(0)); }

private:
    /// Every other round is dealt backwards, so that no cluster gets the longest tile of each.
    bool zigzags() const { return data_.work_of_tiles != tile_work::even && !data_.tiling.splits_k(); }

    formula place_in_round(formula round) const { return select(round % 2 < 1, cluster(), clusters() - 1 - cluster()); }

    /// A zigzag could keep step with the falls. A tile and its mirror image always add up to the same work. What is
    /// left in the middle is dealt as a zigzag.
    formula tile_from_either_end() const {
        formula const count = data_.of(data_.tiles).as(value_type::u32);
        formula const done = visit() / 2 * clusters();
        formula const paired = select(visit() % 2 < 1, done + cluster(), count - 1 - done - cluster());
        return select(visit() / 2 < count / clusters() / 2, paired,
                      done + visit() % 2 * clusters() + place_in_round(visit()));
    }

    formula shared_tiles() const {
        return data_.tiling.splits_k() ? given(ex::sharing_value::shared_tiles) : data_.number(0);
    }
    formula steps() const { return given(ex::sharing_value::steps); }
    formula share() const { return given(ex::sharing_value::share); }
    formula within_shared(formula step) const {
        return data_.tiling.streams ? step.at_most(shared_tiles() * steps()) : step;
    }
    formula start() const { return within_shared(cluster() * share()); }
    formula end() const { return within_shared(cluster() * share() + share()); }
    formula last_shared_tile() const { return (end() - 1) / steps(); }
    formula tile_start() const { return data_.value_of(data_.visit.tile) * steps(); }
    formula shared_visits() const {
        return data_.tiling.streams
                   ? select(start() < end(), last_shared_tile() + 1 - start() / steps(), data_.number(0))
                   : data_.number(data_.tiling.split > 1 ? 1 : 0);
    }
    formula if_shared(formula shared, formula whole) const {
        return data_.tiling.streams     ? select(visit() < shared_visits(), shared, whole)
               : data_.tiling.split > 1 ? shared
                                        : whole;
    }

    kernel_graph& data_;
};

} // namespace kernelmill::detail
