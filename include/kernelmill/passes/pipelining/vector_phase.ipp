#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/passes/pipelining/vector_phase.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

inline bool is_vector_work(kernel_graph const& data, op_id which) {
    return ranges::all_of(data.flatten({which}), [&](op_id inner) {
        return is_among(kind_set<op::assign, op::fold, op::exchange, op::fused, op::load>{}, data.operations[inner]);
    });
}

inline lean_vector<coordinate_id> rings_used_by(kernel_graph const& data, op_list const& work) {
    lean_vector<coordinate_id> rings;
    tracer const trace(data, work);
    for (trace_event const& event : trace.events()) {
        if (data.is<coord::ring>(event.of) && ranges::count(rings, event.of) == 0) {
            rings.push_back(event.of);
        }
    }
    return rings;
}

KERNELMILL_INLINE std::optional<vector_phase> find_vector_phase(kernel_graph const& data, op_list const& body) {
    auto const makes_operand = [&](op_id which) {
        auto const* assign = data.get_if<op::assign>(which);
        return assign != nullptr && data.at<coord::tile>(assign->tile).operand_group != 0;
    };
    auto const multiplies = [&](op_id which) { return data.get_if<op::multiply_fragments>(which) != nullptr; };
    auto const is_other = [&](op_id which) { return !is_vector_work(data, which); };
    op_id const* const operand = std::find_if(ranges::find_if(body, multiplies), body.end(), makes_operand);
    if (!data.gpu->overlaps_waves || data.waves != 2 * data.gpu->register_files || operand == body.end()) {
        return std::nullopt;
    }
    op_id const* const first =
        std::find_if(std::reverse_iterator(operand), std::reverse_iterator(body.begin()), is_other).base();
    op_id const* const end = std::find_if(operand, body.end(), is_other);
    lean_vector<coordinate_id> const leading = rings_used_by(data, {body.begin(), first});
    if (ranges::any_of(rings_used_by(data, {end, body.end()}),
                       [&](coordinate_id ring) { return ranges::count(leading, ring) != 0; })) {
        return std::nullopt;
    }
    return vector_phase{static_cast<std::size_t>(first - body.begin()), static_cast<std::size_t>(end - body.begin()),
                        leading};
}

} // namespace kernelmill::detail
