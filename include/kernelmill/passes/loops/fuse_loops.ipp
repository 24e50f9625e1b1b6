#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/passes/loops/fuse_loops.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>

namespace kernelmill::detail {

/// What some operations touch, loop counters apart.
class touched_set {
public:
    touched_set(kernel_graph const& data, op_id which) {
        tracer const trace(data, {which});
        for (trace_event const& event : trace.events()) {
            if (!data.is<coord::index>(event.of)) {
                (event.writes() ? written_ : read_).insert(event.of);
            }
        }
        // These have no connections, and yet their place matters.
        using fences = kind_set<op::barrier, op::check, op::print, op::no_op, op::wait_all, op::block>;
        fenced_ = ranges::any_of(data.flatten({which}),
                                 [&](op_id inner) { return is_among(fences{}, data.operations[inner]); });
    }

    void add(touched_set const& other) {
        read_.insert(other.read_);
        written_.insert(other.written_);
        fenced_ = fenced_ || other.fenced_;
    }

    bool commutes_with(touched_set const& other) const {
        return !fenced_ && !other.fenced_ && ranges::none_of(other.written_, [&](coordinate_id of) {
            return read_.contains(of) || written_.contains(of);
        }) && ranges::none_of(other.read_, [&](coordinate_id of) { return written_.contains(of); });
    }

private:
    id_set<coordinate_id> read_;
    id_set<coordinate_id> written_;
    bool fenced_ = false;
};

/// The elements that a lane keeps from trip to trip. Those of a loop that multiplies count as too many, since its
/// operands would have to share LDS too.
inline int carried_elements(kernel_graph const& data, op_id loop) {
    id_set<coordinate_id> seen;
    int elements = 0;
    tracer const trace(data, {loop});
    for (trace_event const& event : trace.events()) {
        if (data.is<coord::tile>(event.of) && !seen.contains(event.of) && event.reads()) {
            elements += data.lane_elements(event.of);
        }
        seen.insert(event.of);
        elements += data.get_if<op::multiply>(event.by) != nullptr ? most_lane_elements : 0;
    }
    return elements;
}

/// What stands between the two goes before the first if it can, and else after the second.
inline bool fuse_with_next(kernel_graph& data, op_list& list, std::size_t place) {
    std::size_t const farthest = std::min(list.size(), place + 32);
    op::for_loop const first = *data.get_if<op::for_loop>(list[place]);
    touched_set behind(data, list[place]);
    op_list before;
    op_list after;
    for (std::size_t next = place + 1; next < farthest; ++next) {
        touched_set const touched(data, list[next]);
        auto const* second = data.get_if<op::for_loop>(list[next]);
        bool const is_free = behind.commutes_with(touched);
        if (is_free && second != nullptr && first.counter == second->counter && first.first == second->first &&
            first.end == second->end && first.step == second->step && first.unroll == second->unroll &&
            carried_elements(data, list[place]) + carried_elements(data, list[next]) <= most_lane_partials) {
            append(data.bodies[first.body], data.bodies[second->body]);
            before.push_back(list[place]);
            append(before, after);
            auto const start = list.begin() + static_cast<std::ptrdiff_t>(place);
            list.erase(ranges::copy(before, start));
            return true;
        }
        (is_free ? before : after).push_back(list[next]);
        if (!is_free) {
            behind.add(touched);
        }
    }
    return false;
}

KERNELMILL_INLINE void fuse_loops::apply(kernel_graph& data) {
    for (body_id const body : data.all_bodies()) {
        op_list list = data.bodies[body];
        for (std::size_t place = 0; place < list.size();) {
            place += data.get_if<op::for_loop>(list[place]) != nullptr && fuse_with_next(data, list, place) ? 0 : 1;
        }
        data.bodies[body] = list;
    }
}

} // namespace kernelmill::detail
