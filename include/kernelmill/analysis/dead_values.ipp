#include <kernelmill/analysis/dead_values.hpp>
#include <kernelmill/analysis/tracer.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE void remove_dead_values(kernel_graph& data) {
    tracer const trace(data);
    side_table<coordinate_id, int> readers;
    for (trace_event const& event : trace.events()) {
        readers[event.of] += event.reads() ? 1 : 0;
    }
    side_table<op_id, bool> dead;
    op_list const all = data.flatten(data.bodies[data.root]);
    for (auto which = all.rbegin(); which != all.rend(); ++which) {
        if (!is_among(kind_set<op::load, op::assign, op::reduce_tile, op::partner>{}, data.operations[*which])) {
            continue;
        }
        if (lean_vector<trace_event> const events = trace.events_by(*which); readers[events.back().of] == 0) {
            dead[*which] = true;
            ranges::for_each(events, [&](trace_event const& event) { readers[event.of] -= event.reads() ? 1 : 0; });
        }
    }
    for (body_id const body : data.all_bodies()) {
        erase_if(data.bodies[body], [&](op_id which) { return dead[which]; });
    }
}

} // namespace kernelmill::detail
