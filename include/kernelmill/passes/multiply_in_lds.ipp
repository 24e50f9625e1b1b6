#include <kernelmill/graph/matrix_layouts.hpp>
#include <kernelmill/passes/multiply_in_lds.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

/// Whether a trip's multiplies can stay in flight: nothing else wants their sums, and each ring has a slot to spare.
inline bool can_overlap(kernel_graph const& data, op_list const& body) {
    auto const allows_it = [&](op_id which) {
        if (auto const* fill = data.get_if<op::fill>(which)) {
            return fill->independent && data.at<coord::ring>(fill->ring).slots > 1;
        }
        if (auto const* product = data.get_if<op::start_multiply>(which)) {
            return instruction_of(data, *product).trusted_depth == 0;
        }
        return is_among(kind_set<op::finish_multiplies, op::await_slot, op::release_slot>{}, data.operations[which]);
    };
    return ranges::all_of(body, allows_it) &&
           ranges::any_of(body, [&](op_id which) { return data.get_if<op::start_multiply>(which) != nullptr; });
}

/// Each trip finishes the multiplies of the one before and releases its slots; the last trip's follow the loop.
inline op_list overlap_trips(kernel_graph& data, op_id which) {
    op::for_loop const loop = *data.get_if<op::for_loop>(which);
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

KERNELMILL_INLINE void multiply_in_lds::run(kernel_graph& data) {
    data.replace_each([&](op_id which) -> op_list {
        if (auto const* loop = data.get_if<op::for_loop>(which)) {
            return loop->step == 1 && can_overlap(data, data.bodies[loop->body]) ? overlap_trips(data, which)
                                                                                 : op_list{which};
        }
        auto const* multiply = data.get_if<op::multiply>(which);
        if (multiply == nullptr || !instruction_of(data, *multiply).reads_lds()) {
            return {which};
        }
        op::product const product = *multiply;
        lay_out_sums(data, product);
        return {data.add(op::start_multiply{product}), data.add(op::finish_multiplies{})};
    });
}

} // namespace kernelmill::detail
