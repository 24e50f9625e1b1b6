#include <kernelmill/graph/coordinate_walk.hpp>
#include <kernelmill/graph/tracer.hpp>
#include <kernelmill/passes/place_barriers.hpp>

#include <algorithm>

namespace kernelmill::detail {

class barrier_planner {
public:
    explicit barrier_planner(kernel_graph& data) : data_(data) { follow(data.root, coordinate_walk(data)); }

    bool needs_barrier(op_id which) const { return guarded_.contains(which); }

private:
    struct ring_access {
        coordinate_id ring;
        /// None where it is unknown.
        expr sequence;
        bool writes = false;
    };

    bool race(ring_access const& earlier, ring_access const& later) {
        if (earlier.ring != later.ring || (!earlier.writes && !later.writes)) {
            return false;
        }
        if (!earlier.sequence) {
            return true;
        }
        constant_split const first = split_constant(data_.pool, earlier.sequence);
        constant_split const second = split_constant(data_.pool, later.sequence);
        auto const slots = static_cast<std::uint64_t>(data_.at<coord::ring>(later.ring).slots);
        return first.rest != second.rest || first.constant % slots == second.constant % slots;
    }

    /// Follows enough trips for every slot to come round again. The loop may also run no trip at all.
    void follow_loop(op::for_loop const& loop, coordinate_walk walk) {
        std::vector<ring_access> const on_entry = pending_;
        for (int trip = 0; trip <= data_.cut.stages; ++trip) {
            walk.bind(loop.counter, data_.value_of(loop.counter) + trip * loop.step);
            follow(loop.body, walk);
        }
        for (ring_access const& access : std::exchange(pending_, on_entry)) {
            pending_.push_back({access.ring, {}, access.writes});
        }
    }

    void follow_step(op_id which, coordinate_walk walk) {
        std::vector<ring_access> accesses;
        tracer const trace(data_, {which});
        for (trace_event const& event : trace.events()) {
            if (data_.is<coord::ring>(event.of)) {
                accesses.push_back({event.of, walk.resolve(data_.at<coord::ring>(event.of).sequence), event.writes()});
            }
        }
        for (ring_access const& later : accesses) {
            if (std::ranges::any_of(pending_, [&](ring_access const& earlier) { return race(earlier, later); })) {
                guarded_.insert(which);
            }
        }
        if (needs_barrier(which) || data_.get_if<op::barrier>(which) != nullptr) {
            pending_.clear();
        }
        pending_.insert(pending_.end(), accesses.begin(), accesses.end());
    }

    void follow(body_id body, coordinate_walk const& walk) {
        for (op_id const which : data_.bodies[body]) {
            if (auto const* loop = data_.get_if<op::for_loop>(which)) {
                follow_loop(*loop, walk);
            } else if (data_.body_of(which) && data_.get_if<op::fused>(which) == nullptr) {
                follow(data_.body_of(which), walk.inside(which));
            } else {
                follow_step(which, walk);
            }
        }
    }

    kernel_graph& data_;
    /// The accesses since the last barrier.
    std::vector<ring_access> pending_;
    id_set<op_id> guarded_;
};

KERNELMILL_INLINE void place_barriers::run(kernel_graph& data) {
    barrier_planner const plan(data);
    data.replace_each([&](op_id which) -> op_list {
        if (is_among(op::slot_steps{}, data.operations[which])) {
            return {};
        }
        return plan.needs_barrier(which) ? op_list{data.add(op::barrier{}), which} : op_list{which};
    });
}

} // namespace kernelmill::detail
