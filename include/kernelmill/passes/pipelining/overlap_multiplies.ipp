#include <kernelmill/analysis/loop_shapes.hpp>
#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/passes/pipelining/overlap_multiplies.hpp>
#include <kernelmill/passes/staging/matrix_layouts.hpp>
#include <kernelmill/schedule/resources.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

/// Whether a trip's multiplies can stay in flight: nothing else wants their accumulators, and each ring has a slot to
/// spare.
inline bool can_overlap(kernel_graph const& data, body_id body) {
    auto const allows_it = [&](op_id which) {
        if (auto const* fill = data.get_if<op::fill>(which)) {
            return fill->ring && data.at<coord::ring>(fill->ring).slots > 1;
        }
        auto const* product = data.get_if<op::start_multiply>(which);
        return product == nullptr || summed_apart(data, *product) == 0;
    };
    auto const starts = [&](op_id which) { return data.get_if<op::start_multiply>(which) != nullptr; };
    return only_multiplies(data, body) && ranges::all_of(data.bodies[body], allows_it) &&
           ranges::any_of(data.bodies[body], starts);
}

/// Each trip finishes the multiplies of the one before and releases its slots; the last trip's follow the loop.
KERNELMILL_INLINE op_list finish_in_next_trip(kernel_graph& data, op_id which) {
    op::for_loop const loop = *data.get_if<op::for_loop>(which);
    if (!can_overlap(data, loop.body)) {
        return {which};
    }
    op_list body;
    lean_vector<op::release_slot> releases;
    int started = 0;
    for (op_id const inner : data.bodies[loop.body]) {
        if (auto const* release = data.get_if<op::release_slot>(inner)) {
            releases.push_back(*release);
        } else if (data.get_if<op::finish_multiplies>(inner) != nullptr) {
            ++started;
        } else {
            body.push_back(inner);
        }
    }
    auto const finish_previous = [&](int pending) {
        op_list steps{data.add(op::finish_multiplies{pending})};
        for (op::release_slot release : releases) {
            // Only the slot matters, and this cannot go below zero.
            release.sequence = data.of(release.sequence) + (data.at<coord::ring>(release.ring).slots - 1);
            release.when = data.of(loop.first) < data.value_of(loop.counter);
            steps.push_back(data.add(release));
        }
        return steps;
    };
    append(body, finish_previous(started));
    data.bodies[loop.body] = body;
    return {which, data.add_setting(loop.counter, loop.end, finish_previous(0))};
}

/// The places in a body of its first start, and of its last. The finish and the releases of each follow it.
struct multiply_places {
    std::size_t first = 0;
    std::size_t last = 0;
    /// After the last one's releases.
    std::size_t end = 0;
};

inline multiply_places find_multiplies(kernel_graph const& data, op_list const& body) {
    multiply_places found{body.size(), 0};
    for (std::size_t at = 0; at < body.size(); ++at) {
        if (data.get_if<op::start_multiply>(body[at]) != nullptr) {
            found = {std::min(found.first, at), at, at + 2};
        } else if (at == found.end && data.get_if<op::release_slot>(body[at]) != nullptr) {
            ++found.end;
        }
    }
    return found;
}

/// Whether the order of two lists of operations matters. That of any two accesses to memory is taken to.
inline bool conflict(kernel_graph const& data, tracer const& earlier, tracer const& later) {
    return ranges::any_of(later.events(), [&](trace_event const& event) {
        return ranges::any_of(earlier.events(), [&](trace_event const& other) {
            bool const both_in_memory = !data.is<coord::tile>(event.of) && !data.is<coord::tile>(other.of) &&
                                        !data.is<coord::index>(event.of) && !data.is<coord::index>(other.of);
            return (event.of == other.of || both_in_memory) && (event.writes() || other.writes());
        });
    });
}

inline bool touches(kernel_graph const& data, op_id which, op::product const& product) {
    tracer const trace(data, {which});
    return ranges::any_of(trace.events(), [&](trace_event const& event) {
        return event.of == product.accumulator ||
               (event.of == product.a && data.is<coord::tile>(product.a) && event.writes());
    });
}

KERNELMILL_INLINE bool can_defer_multiply(kernel_graph const& data, body_id body) {
    op_list const& list = data.bodies[body];
    auto const [first, last, end] = find_multiplies(data, list);
    if (first >= last || only_multiplies(data, body) || only_feeds_multiplies(data, body) ||
        !data.tensor_copies_fill_all_rings()) {
        return false;
    }
    op::start_multiply const& leading = *data.get_if<op::start_multiply>(list[first]);
    op::start_multiply const& deferred = *data.get_if<op::start_multiply>(list[last]);
    lean_vector<coordinate_id> const filled = rings_filled_in(data, body);
    // Its slots stay full for a trip longer.
    auto const can_wait = [&](coordinate_id operand) {
        return data.is<coord::tile>(operand) ||
               (ranges::count(filled, operand) != 0 && data.at<coord::ring>(operand).slots > 1);
    };
    auto const is_released_by_it = [&](op_id which) {
        coordinate_id const ring = data.get_if<op::release_slot>(which)->ring;
        return ring == deferred.a || ring == deferred.b;
    };
    int operand_registers = 0;
    if (auto const* tile = held_if<coord::tile>(data.coordinates[deferred.a].kind)) {
        operand_registers = count_of(tile->layout.values) * bytes_of(tile->type) / 4;
    }
    if (!can_wait(deferred.a) || !can_wait(deferred.b) || summed_apart(data, leading) != 0 ||
        summed_apart(data, deferred) != 0 ||
        !leaves_working_registers(*data.gpu, data.tiling.wave_count(),
                                  data.accumulator_registers() + operand_registers)) {
        return false;
    }
    for (std::size_t at = 0; at < list.size(); ++at) {
        bool const is_straight = !data.body_of(list[at]) ||
                                 is_among(kind_set<op::fused, op::fill, op::edge_only>{}, data.operations[list[at]]) ||
                                 ranges::none_of(data.flatten({list[at]}), [&](op_id inner) {
                                     return is_among(kind_set<op::start_multiply, op::fill>{}, data.operations[inner]);
                                 });
        // The multiply comes to stand after these.
        bool const is_passed = at <= first || at >= end;
        if (!is_straight || (is_passed && touches(data, list[at], deferred)) ||
            (at > last + 1 && at < end && !is_released_by_it(list[at]))) {
            return false;
        }
    }
    // Its accumulator must have its registers before the loop.
    return !deferred.overwrites;
}

inline op_id with_turns(kernel_graph& data, op_id start, bool takes, bool passes) {
    op::start_multiply product = *data.get_if<op::start_multiply>(start);
    bool const is_shared = data.tiling.wave_count() > 1;
    product.takes_turn = takes && is_shared;
    product.passes_turn = passes && is_shared;
    return data.add(product);
}

KERNELMILL_INLINE op_list opening_trip(kernel_graph& data, op_list const& body) {
    auto const [first, last, end] = find_multiplies(data, body);
    op_list trip = body;
    trip[first] = with_turns(data, body[first], true, true);
    trip.erase(trip.begin() + last, trip.begin() + end);
    return trip;
}

KERNELMILL_INLINE op_list deferred_multiply(kernel_graph& data, op_list const& body) {
    auto const [first, last, end] = find_multiplies(data, body);
    return data.clone({body.begin() + last, body.begin() + end});
}

KERNELMILL_INLINE op_list overlapped_trip(kernel_graph& data, op_list const& body, coordinate_id counter) {
    auto const [first, last, end] = find_multiplies(data, body);
    op::product const deferred = *data.get_if<op::start_multiply>(body[last]);
    auto const in_earlier_trip = [&](op_list steps) {
        return data.add_setting(counter, data.value_of(counter) - 1, std::move(steps));
    };
    op_list trip(body.begin(), body.begin() + first);
    append(trip, {with_turns(data, body[first], true, false),
                  in_earlier_trip({with_turns(data, body[last], false, true)}), data.add(op::finish_multiplies{1})});

    // What wants its registers waits for it. So does all that is not element-wise work, and all that must follow those.
    op_list late;
    for (std::size_t at = first + 2; at < last; ++at) {
        bool const is_plain =
            is_among(kinds_plus<op::element_wise, kind_set<op::fused, op::release_slot>>{}, data.operations[body[at]]);
        bool const waits =
            !is_plain || touches(data, body[at], deferred) ||
            (data.get_if<op::release_slot>(body[at]) != nullptr ? !late.empty()
                                                                : conflict(data, {data, late}, {data, {body[at]}}));
        (waits ? late : trip).push_back(body[at]);
    }
    trip.push_back(in_earlier_trip({body.begin() + last + 1, body.begin() + end}));
    append(trip, late);
    trip.insert(trip.end(), body.begin() + end, body.end());
    return trip;
}

KERNELMILL_INLINE void unpack_in_turns(kernel_graph& data, body_id body) {
    if (!only_feeds_multiplies(data, body)) {
        return;
    }
    for (std::size_t at = 0; at < data.bodies[body].size(); ++at) {
        // A narrow multiply is over before another wave's operand is ready.
        auto const* product = data.get_if<op::start_multiply>(data.bodies[body][at]);
        if (product != nullptr && summed_apart(data, *product) == 0 && data.dimension(product->n).tile >= 64) {
            op_id const in_turn = with_turns(data, data.bodies[body][at], true, true);
            data.bodies[body][at] = in_turn;
        }
    }
}

} // namespace kernelmill::detail
