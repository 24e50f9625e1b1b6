#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/passes/layouts/epilogue.hpp>
#include <kernelmill/schedule/resources.hpp>

#include <algorithm>

namespace kernelmill::detail {

using summing_kinds = kind_set<op::start_multiply, op::multiply_fragments>;

KERNELMILL_INLINE void convert_final_accumulators(kernel_graph& data,
                                                  function_ref<op_list(op::product const&)> convert) {
    id_set<coordinate_id> finished;
    side_table<coordinate_id, op::product> products;
    op_list list = data.bodies[data.root];
    auto epilogue = list.begin();
    auto first_read = list.end();
    for (auto place = list.begin(); place != list.end(); ++place) {
        tracer const step(data, {*place});
        for (trace_event const& event : step.events()) {
            if (!data.is<coord::tile>(event.of) || data.at<coord::tile>(event.of).accumulator_group == 0) {
                continue;
            }
            auto const* assign = data.get_if<op::assign>(event.by);
            bool const feeds_more =
                event.writes() ? assign != nullptr && !data.pool.constant_of(assign->value) : event.by != *place;
            if (feeds_more || (event.writes() && finished.size() != 0)) {
                return;
            }
            if (!event.writes()) {
                finished.insert(event.of);
                first_read = std::min(first_read, place);
                continue;
            }
            epilogue = place + 1;
            if (assign == nullptr) {
                products[event.of] = visit_kinds<op::product>(summing_kinds{}, data.operations[event.by],
                                                              [](op::product const& kind) { return kind; });
            }
        }
    }
    op_list conversions;
    for (coordinate_id const sums : finished) {
        append(conversions, convert(products[sums]));
    }
    auto const is_element_wise = [&](op_id which) {
        return is_among(kind_set<op::load, op::assign, op::store>{}, data.operations[which]);
    };
    list.insert(std::find_if(epilogue, first_read, is_element_wise), conversions.begin(), conversions.end());
    data.bodies[data.root] = list;
}

KERNELMILL_INLINE coordinate_id divert_accumulator(kernel_graph& data, coordinate_id sums) {
    coordinate_id const diverted = data.coordinates.add({data.at<coord::tile>(sums)});
    for (op_id const writer : tracer(data).writers(sums)) {
        visit_kinds(kinds_plus<summing_kinds, kind_set<op::assign>>{}, data.operations[writer], [&](auto step) {
            if constexpr (std::same_as<decltype(step), op::assign>) {
                step.tile = diverted;
            } else {
                step.accumulator = diverted;
            }
            data.operations[writer] = operation(step);
        });
    }
    data.at<coord::tile>(sums).accumulator_group = 0;
    return diverted;
}

KERNELMILL_INLINE coordinate_id ring_of_results(kernel_graph const& data) {
    for (op_id const which : data.flatten(data.bodies[data.root])) {
        if (auto const* store = data.get_if<op::store>(which); store != nullptr && store->through) {
            return store->through;
        }
    }
    return {};
}

KERNELMILL_INLINE int spare_lds_bytes(kernel_graph const& data) {
    // Workgroups that split k pass a word or two through LDS.
    std::int64_t spare = data.gpu->lds_bytes - 4 * widest_access_bytes;
    for (coordinate_node const& node : data.coordinates) {
        if (auto const* ring = held_if<coord::ring>(node.kind)) {
            spare -= ring_bytes(*data.gpu, ring->slot_bytes, ring->slots);
        }
    }
    return static_cast<int>(spare);
}

KERNELMILL_INLINE int run_for_stores(kernel_graph const& data, int dimension) {
    int wanted = 1;
    if (ring_of_results(data)) {
        return wanted;
    }
    for (coordinate_id const which : data.tensors) {
        auto const& tensor = data.at<coord::tensor>(which);
        if (tensor.aliases.stored && tensor.inner() == dimension && tensor.grain.block == 1) {
            wanted = std::max(wanted,
                              tensor.lies.aligned ? widest_access_bytes / bytes_of(tensor.type) : tensor.grain.unit());
        }
    }
    return wanted;
}

} // namespace kernelmill::detail
