// What the bodies of loops hold.
#pragma once

#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/graph/kernel_graph.hpp>

namespace kernelmill::detail {

/// Whether a body only brings operands to LDS and multiplies them, so that nothing else wants the accumulators.
inline bool only_multiplies(kernel_graph const& data, body_id body) {
    using multiplying = kinds_plus<op::slot_steps, kind_set<op::fill, op::edge_only, op::multiply, op::start_multiply,
                                                            op::finish_multiplies, op::multiply_fragments>>;
    return ranges::all_of(data.bodies[body], [&](op_id which) {
        auto const* read = data.get_if<op::lds_load>(which);
        return is_among(multiplying{}, data.operations[which]) || (read != nullptr && read->fragment);
    });
}

/// The same, but it may also unpack operands and compute scales, from anything but the sums.
inline bool only_feeds_multiplies(kernel_graph const& data, body_id body) {
    using feeding = kind_set<op::load, op::lds_load, op::assign, op::fused>;
    id_set<coordinate_id> sums;
    op_list others;
    bool unpacks = false;
    for (op_id const which : data.bodies[body]) {
        if (auto const* product = data.get_if<op::start_multiply>(which)) {
            sums.insert(product->accumulator);
            unpacks = unpacks || product->types.promoted != 0 || data.is<coord::tile>(product->a);
        } else if (is_among(feeding{}, data.operations[which])) {
            others.push_back(which);
        } else if (!is_among(kinds_plus<op::slot_steps, kind_set<op::fill, op::edge_only, op::finish_multiplies>>{},
                             data.operations[which])) {
            return false;
        }
    }
    tracer const trace(data, others);
    return unpacks && ranges::none_of(trace.events(), [&](trace_event const& event) {
               return sums.contains(event.of) || (event.writes() && !data.is<coord::tile>(event.of));
           });
}

/// The rings that the operations of a body itself fill.
inline lean_vector<coordinate_id> rings_filled_in(kernel_graph const& data, body_id body) {
    lean_vector<coordinate_id> filled;
    for (op_id const which : data.bodies[body]) {
        if (auto const* fill = data.get_if<op::fill>(which); fill != nullptr && fill->ring) {
            filled.push_back(fill->ring);
        }
    }
    return filled;
}

/// By operation, the innermost loop around it.
inline side_table<op_id, op_id> loops_around(kernel_graph const& data) {
    side_table<op_id, op_id> around;
    for (op_id const which : data.flatten(data.bodies[data.root])) {
        op_id const loop =
            is_among(kind_set<op::for_loop, op::repeat>{}, data.operations[which]) ? which : around[which];
        for (op_id const inner : data.body_of(which) ? data.bodies[data.body_of(which)] : op_list{}) {
            around[inner] = loop;
        }
    }
    return around;
}

} // namespace kernelmill::detail
