#include <kernelmill/analysis/index_values.hpp>
#include <kernelmill/graph/tensor_views.hpp>
#include <kernelmill/layout/tile_layouts.hpp>
#include <kernelmill/passes/staging/operand_sources.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE op_list independent_slice(kernel_graph const& data, tracer const& trace, body_id body,
                                            coordinate_id tile) {
    id_set<op_id> const needed = trace.dependencies(tile);
    op_list slice;
    ranges::copy_if(data.bodies[body], std::back_inserter(slice), [&](op_id which) { return needed.contains(which); });
    auto const is_private = [&](trace_event const& event) {
        if (!data.is<coord::tile>(event.of)) {
            return !data.is<coord::ring>(event.of) && !(data.is<coord::tensor>(event.of) && data.is_stored(event.of));
        }
        op_list const readers = trace.readers(event.of);
        auto const inside = [&](op_id reader) {
            return event.of == tile ? data.get_if<op::multiply>(reader) != nullptr : needed.contains(reader);
        };
        return trace.writers(event.of).size() == 1 && ranges::all_of(readers, inside);
    };
    auto const can_move = [&](op_id which) { // A reduction may need a barrier.
        return is_among(kind_set<op::load, op::assign>{}, data.operations[which]) &&
               ranges::all_of(trace.events_by(which), is_private);
    };
    return slice.size() == needed.size() && ranges::all_of(slice, can_move) ? slice : op_list{};
}

KERNELMILL_INLINE copied_operand as_copy(kernel_graph& data, op_list const& slice) {
    auto const* last = slice.empty() ? nullptr : data.get_if<op::assign>(slice.back());
    if (last == nullptr) {
        return slice.size() == 1 && data.get_if<op::load>(slice[0])->picks.empty() ? copied_operand{slice[0]}
                                                                                   : copied_operand{};
    }
    expr_node const choice = data.pool[last->value];
    if (!choice.is<ex::select>() || last->masked != 0 || data.pool.constant_of(choice.operands[2]) != 0U) {
        return {};
    }
    dimension_set const spanned = data.at<coord::tile>(last->tile).dimensions;
    op_id const* const load = ranges::find_if(slice, [&](op_id which) {
        auto const* move = data.get_if<op::load>(which);
        return move != nullptr && move->picks.empty() && move->tile == data.as_tile(choice.operands[1]) &&
               data.at<coord::tile>(move->tile).dimensions == spanned;
    });
    expr const condition = load != slice.end() ? index_value_of(data, choice.operands[0]) : expr{};
    return condition ? copied_operand{*load, condition} : copied_operand{};
}

KERNELMILL_INLINE op_id main_load(kernel_graph const& data, op_list const& slice, dimension_set spanned) {
    op_id const* const found = ranges::find_if(slice, [&](op_id which) {
        auto const* load = data.get_if<op::load>(which);
        return load != nullptr && (spanned & ~data.at<coord::tile>(load->tile).dimensions) == 0;
    });
    return found != slice.end() ? *found : slice.front();
}

KERNELMILL_INLINE bool ends_in_zeros(kernel_graph const& data, op_id writer, int k) {
    auto const* load = data.get_if<op::load>(writer);
    if (load == nullptr) {
        return false;
    }
    auto const& tensor = data.at<coord::tensor>(load->tensor);
    return tensor.dimensions.contains(k) && block_along(data, tensor, k) == 1 && !tensor.is_shifted_along(k) &&
           ranges::count(load->picks, k, &pick::dimension) == 0;
}

KERNELMILL_INLINE op_id add_edge_clearing(kernel_graph& data, coordinate_id ring, dimension_set masked,
                                          expr condition) {
    coord::ring const memory = data.at<coord::ring>(ring);
    coordinate_id const zeros = data.add_tile(memory.type, only(memory.outer) | only(memory.inner));
    data.lay_out(zeros, layout_for_memory({{{memory.inner, data.dimension(memory.inner).tile},
                                            {memory.outer, data.dimension(memory.outer).tile}},
                                           data.work_items(),
                                           memory.grain.chunk_elements()}));
    op_list steps{data.add(op::assign{zeros, data.pool.constant(memory.type, 0)}),
                  data.add(op::lds_store{zeros, ring, {}, masked, true, condition})};
    // Arrival barriers order a ring's slots between producers and consumers, but not among the consumers.
    if (data.gpu->has_arrival_barriers()) {
        steps.push_back(data.add(op::barrier{}));
    }
    return data.add(op::edge_only{condition, data.add_body(steps)});
}

} // namespace kernelmill::detail
