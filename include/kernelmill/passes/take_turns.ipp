#include <kernelmill/graph/work_order.hpp>
#include <kernelmill/passes/take_turns.hpp>

namespace kernelmill::detail {

/// Arrival barriers remember their phase, so each ring counts on from one turn to the next. Returns the operation that
/// binds the count of earlier steps around `body`.
inline op_id continue_rings(kernel_graph& data, int summed, op_id body) {
    coordinate_id const earlier = data.add_counter(most_extent);
    auto const goes_along = [&](coordinate_id ring) {
        return data.at<coord::ring>(ring).inner == summed || data.at<coord::ring>(ring).outer == summed;
    };
    for (coordinate_id const ring : data.rings) {
        if (goes_along(ring)) {
            expr const continued = data.of(data.at<coord::ring>(ring).sequence) + data.value_of(earlier);
            data.at<coord::ring>(ring).sequence = continued;
        }
    }
    for (op_id const which : data.flatten({body})) {
        if (is_among(op::slot_steps{}, data.operations[which])) {
            visit_kinds(op::slot_steps{}, data.operations[which], [&](auto step) {
                step.sequence =
                    goes_along(step.ring) ? (data.of(step.sequence) + data.value_of(earlier)).root : step.sequence;
                data.operations[which] = operation(step);
            });
        }
    }
    return data.add(op::let{earlier, work_order(data).earlier_steps(summed), data.add_body({body})});
}

KERNELMILL_INLINE void take_turns::run(kernel_graph& data) {
    if (!data.cut.persistent && !data.cut.shares_sums()) {
        return;
    }
    data.turn = {data.cut.persistent ? data.add_counter(most_extent) : coordinate_id{}, data.add_counter(most_extent),
                 data.root};
    work_order const order(data);
    op_id turn = data.add(op::set_coordinate{data.tile_number, data.value_of(data.turn.tile), data.root});
    for (op_id const which : op_list(data.bodies[data.root])) {
        if (std::optional<int> const summed = data.looped_dimension(which);
            summed && data.cut.persistent && data.gpu->producer_waves > 0) {
            turn = continue_rings(data, *summed, turn);
        }
    }
    turn = data.add(op::let{data.turn.tile, order.tile_of_turn(), data.add_body({turn})});
    if (data.cut.persistent) {
        turn = data.add(op::for_loop{data.turn.counter, data.number(0), order.turns(), 1, data.add_body({turn})});
    }
    data.root = data.add_body({turn});
    data.workgroups = order.clusters().as(value_type::u64) * data.cut.cluster_size();
}

} // namespace kernelmill::detail
