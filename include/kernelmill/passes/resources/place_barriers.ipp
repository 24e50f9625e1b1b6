#include <kernelmill/analysis/coordinate_walk.hpp>
#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/graph/moves.hpp>
#include <kernelmill/graph/tensor_views.hpp>
#include <kernelmill/layout/tile_layouts.hpp>
#include <kernelmill/passes/resources/place_barriers.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>

namespace kernelmill::detail {

class barrier_planner {
public:
    enum class guard : std::uint8_t { none, lds, global };

    explicit barrier_planner(kernel_graph& data) : data_(data) { follow(data.root, coordinate_walk(data)); }

    guard guard_of(op_id which) { return guards_[which]; }

private:
    struct shared_access {
        /// A tensor or a ring.
        coordinate_id memory;
        /// Of a ring with several slots; none where it is unknown.
        expr sequence;
        bool writes = false;
        /// If each work-item touches just the elements that it holds of this tile, and that no other does.
        coordinate_id owned;
        /// Several work-items read each element.
        bool replicated = false;
    };

    using access_list = lean_vector<shared_access>;

    bool is_staged(coordinate_id memory) const { return ranges::count(data_.rings, memory) != 0; }

    bool is_shared(coordinate_id memory) const {
        if (data_.is<coord::ring>(memory)) {
            return !data_.gpu->has_arrival_barriers() || !is_staged(memory);
        }
        return data_.is<coord::tensor>(memory) && data_.at<coord::tensor>(memory).aliases.ordered;
    }

    bool have_same_owners(shared_access const& one, shared_access const& other) const {
        return one.owned && other.owned &&
               holds_the_same(data_.at<coord::tile>(one.owned).layout, data_.at<coord::tile>(other.owned).layout);
    }

    bool race(shared_access const& earlier, shared_access const& later) {
        if (!earlier.writes && !later.writes) {
            return false;
        }
        if (earlier.memory != later.memory) {
            auto const* one = held_if<coord::ring>(data_.coordinates[earlier.memory].kind);
            auto const* other = held_if<coord::ring>(data_.coordinates[later.memory].kind);
            return one != nullptr && other != nullptr &&
                   one->first_byte < other->first_byte + other->slots * other->slot_bytes &&
                   other->first_byte < one->first_byte + one->slots * one->slot_bytes;
        }
        if (!earlier.sequence || !later.sequence) {
            return !have_same_owners(earlier, later);
        }
        constant_split const first = split_constant(data_.pool, earlier.sequence);
        constant_split const second = split_constant(data_.pool, later.sequence);
        auto const slots = static_cast<std::uint64_t>(data_.at<coord::ring>(later.memory).slots);
        return first.rest != second.rest || first.constant % slots == second.constant % slots;
    }

    void remember(access_list& list, shared_access const& added) const {
        auto const says_as_much = [&](shared_access const& known) {
            return known.memory == added.memory && known.sequence == added.sequence && known.writes == added.writes &&
                   known.replicated == added.replicated && (!known.owned || have_same_owners(known, added));
        };
        if (ranges::none_of(list, says_as_much)) {
            list.push_back(added);
        }
    }

    /// Without a walk, slots are unknown.
    access_list accesses_of(op_id which, coordinate_walk* walk) const {
        access_list accesses;
        tracer const trace(data_, {which});
        for (trace_event const& event : trace.events()) {
            if (!is_shared(event.of)) {
                continue;
            }
            shared_access next{event.of, {}, event.writes()};
            move_view const move = view_move(data_.operations[event.by]);
            if (is_staged(event.of)) {
                next.sequence = walk != nullptr ? walk->resolve(data_.at<coord::ring>(event.of).sequence).root : expr{};
            } else if (move.tile) {
                auto const* read = data_.get_if<op::lds_load>(event.by);
                auto const* tensor = held_if<coord::tensor>(data_.coordinates[event.of].kind);
                // The places of a block share one element.
                bool const in_blocks = tensor != nullptr && has_blocks(data_, *tensor);
                next.replicated = !move.stores && (in_blocks || data_.at<coord::tile>(move.tile).replica);
                bool const elsewhere =
                    !move.picks.empty() || (read != nullptr && (read->fragment || read->flipped != 0));
                next.owned = elsewhere || next.replicated ? coordinate_id{} : move.tile;
            }
            remember(accesses, next);
        }
        return accesses;
    }

    void follow_step(op_id which, access_list const& accesses) {
        for (shared_access const& later : accesses) {
            if (ranges::any_of(pending_, [&](shared_access const& earlier) { return race(earlier, later); })) {
                guards_[which] =
                    std::max(guards_[which], data_.is<coord::ring>(later.memory) ? guard::lds : guard::global);
            }
        }
        auto const* given = data_.get_if<op::barrier>(which);
        guard const passed = given == nullptr ? guards_[which] : given->global ? guard::global : guard::lds;
        erase_if(pending_, [&](shared_access const& access) {
            return passed >= (data_.is<coord::ring>(access.memory) ? guard::lds : guard::global);
        });
        for (shared_access const& access : accesses) {
            remember(pending_, access);
        }
    }

    /// No barrier can stand inside, where one work-item would read what only another has stored.
    void follow_divergent(op_id which) {
        access_list const accesses = accesses_of(which, nullptr);
        for (shared_access const& read : accesses) {
            auto const overwrites = [&](shared_access const& other) {
                return other.writes && other.memory == read.memory;
            };
            if (read.replicated && ranges::any_of(accesses, overwrites)) {
                fail("under divergent lanes, {} is both read and written, but several work-items hold each element "
                     "that is read; read it into a variable beforehand",
                     data_.is<coord::ring>(read.memory)
                         ? "an LDS tile"
                         : '"' + data_.source->tensors.at(data_.at<coord::tensor>(read.memory).argument).name + '"');
            }
        }
        follow_step(which, accesses);
    }

    /// With rings in it, this follows enough trips for every slot to come round again. Any other access of a loop may
    /// come just before its first. The body may also not run at all.
    void follow_optional(op_id which, coordinate_walk walk) {
        access_list const on_entry = pending_;
        auto const* loop = data_.get_if<op::for_loop>(which);
        access_list const inner = accesses_of(which, nullptr);
        if (loop != nullptr &&
            ranges::any_of(inner, [&](shared_access const& access) { return is_staged(access.memory); })) {
            for (int trip = 0; trip <= data_.tiling.stages; ++trip) {
                walk.bind(loop->counter, data_.value_of(loop->counter) + trip * loop->step);
                follow(loop->body, walk);
            }
        } else if (!inner.empty()) {
            for (shared_access const& access :
                 data_.get_if<op::conditional>(which) != nullptr ? access_list{} : inner) {
                remember(pending_, access);
            }
            follow(data_.body_of(which), walk.inside(which));
        }
        for (shared_access access : std::exchange(pending_, on_entry)) {
            access.sequence = inner.empty() ? access.sequence : expr{};
            remember(pending_, access);
        }
    }

    void follow(body_id body, coordinate_walk walk) {
        for (op_id const which : data_.bodies[body]) {
            if (data_.divergence_of(which) != 0) {
                follow_divergent(which);
            } else if (is_among(kind_set<op::for_loop, op::repeat, op::conditional>{}, data_.operations[which])) {
                follow_optional(which, walk);
            } else if (data_.body_of(which) && data_.get_if<op::fused>(which) == nullptr) {
                follow(data_.body_of(which), walk.inside(which));
            } else {
                follow_step(which, accesses_of(which, &walk));
            }
        }
    }

    kernel_graph& data_;
    /// The accesses since the last barrier.
    access_list pending_;
    side_table<op_id, guard> guards_;
};

KERNELMILL_INLINE void place_barriers::apply(kernel_graph& data) {
    using enum barrier_planner::guard;
    barrier_planner plan(data);
    data.replace_each([&](op_id which) {
        return plan.guard_of(which) == none ? op_list{which}
                                            : op_list{data.add(op::barrier{plan.guard_of(which) == global}), which};
    });
}

} // namespace kernelmill::detail
