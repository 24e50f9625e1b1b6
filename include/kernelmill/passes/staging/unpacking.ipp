#include <kernelmill/expr/simplify.hpp>
#include <kernelmill/graph/tensor_views.hpp>
#include <kernelmill/layout/tile_layouts.hpp>
#include <kernelmill/passes/staging/unpacking.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE op_list private_slice(kernel_graph const& data, tracer const& trace, body_id body,
                                        coordinate_id tile) {
    id_set<op_id> const needed = trace.dependencies(tile);
    op_list slice;
    ranges::copy_if(data.bodies[body], std::back_inserter(slice), [&](op_id which) { return needed.contains(which); });
    auto const is_private = [&](op_id which) {
        if (!is_among(kind_set<op::load, op::assign>{}, data.operations[which])) {
            return false;
        }
        coordinate_id const written = trace.events_by(which).back().of;
        op_list const readers = trace.readers(written);
        auto const is_inside = [&](op_id reader) { return reader != which && ranges::count(slice, reader) != 0; };
        return trace.writers(written).size() == 1 &&
               (written == tile ? readers.size() == 1 : ranges::all_of(readers, is_inside));
    };
    auto const* last = slice.empty() ? nullptr : data.get_if<op::assign>(slice.back());
    return last != nullptr && last->tile == tile && ranges::all_of(slice, is_private) ? slice : op_list{};
}

/// By expression under `root`: whether it reads tiles, and only those that stay the same over a block along k.
inline side_table<expr, bool> find_scale_work(kernel_graph const& data, op_list const& slice, expr root, int k) {
    auto const is_scale = [&](coordinate_id tile) {
        return (data.at<coord::tile>(tile).dimensions & only(k)) == 0 || ranges::any_of(slice, [&](op_id which) {
                   auto const* load = data.get_if<op::load>(which);
                   return load != nullptr && load->tile == tile &&
                          block_along(data, data.at<coord::tensor>(load->tensor), k) > 1;
               });
    };
    side_table<expr, bool> seen;
    side_table<expr, bool> found;
    data.pool.bottom_up(
        root, [&](expr next) { return seen[next]; },
        [&](expr next) {
            seen[next] = true;
            expr_operands const operands = data.pool[next].operands;
            auto const is_settled = [&](expr operand) {
                return found[operand] || data.pool.facts_of(operand).when != evaluation_time::execution;
            };
            coordinate_id const tile = data.as_tile(next);
            bool const is_found = tile ? is_scale(tile)
                                       : ranges::any_of(operands, [&](expr operand) { return found[operand]; }) &&
                                             ranges::all_of(operands, is_settled);
            found[next] = is_found;
        });
    return found;
}

KERNELMILL_INLINE op_list separate_scale_work(kernel_graph& data, op_list const& slice, int k) {
    expr const whole = data.get_if<op::assign>(slice.back())->value;
    side_table<expr, bool> is_scale_work = find_scale_work(data, slice, whole, k);
    op_list added;
    expr const rest = rewritten(data.pool, whole, [&](expr next) {
        expr_node const node = data.pool[next];
        // Arithmetic on pairs wants its operands as they are before they are widened.
        bool const widens_pair =
            node.is<ex::convert>() && (data.gpu->paired_floats & just(data.pool.type_of(node.operands[0]))) != 0;
        if (!is_scale_work[next] || node.operands.empty() || node.type == value_type::boolean || widens_pair) {
            return expr{};
        }
        dimension_set spanned = 0;
        for (coordinate_id const input : data.tiles_in(next)) {
            spanned |= data.at<coord::tile>(input).dimensions;
        }
        coordinate_id const tile = data.add_tile(node.type, spanned);
        added.push_back(data.add(op::assign{.tile = tile, .value = next, .repeats = true}));
        return data.value_of(tile).root;
    });
    held_as<op::assign>(data.operations[slice.back()]).value = rest;
    return added;
}

KERNELMILL_INLINE coordinate_id add_blocks_to_stage(kernel_graph& data, coord::ring const& ring, coordinate_id tensor) {
    auto const block_of = [&](int number) {
        return number == ring.inner ? ring.grain.block : number == ring.outer ? ring.outer_block : 1;
    };
    auto const blocks_of = [&](int number) {
        return std::pair{number, data.dimension(number).tile / block_of(number)};
    };
    layout_request wanted{{blocks_of(ring.inner), blocks_of(ring.outer)},
                          data.work_items(),
                          widest_access_bytes / bytes_of(ring.type),
                          ring.inner};
    if (data.at<coord::tensor>(tensor).inner() == ring.outer) {
        std::swap(wanted.extents[0], wanted.extents[1]);
    }
    lane_layout layout = layout_for_memory(wanted);
    for (layout_digits* digits : {&layout.lanes, &layout.values}) {
        for (layout_digit& digit : *digits) {
            digit.stride *= block_of(digit.axis);
        }
    }
    coordinate_id const tile = data.add_tile(ring.type, only(ring.outer) | only(ring.inner) |
                                                            set_of(data.at<coord::tensor>(tensor).dimensions));
    data.lay_out(tile, layout);
    return tile;
}

} // namespace kernelmill::detail
