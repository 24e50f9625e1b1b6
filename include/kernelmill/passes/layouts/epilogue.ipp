#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/layout/tile_layouts.hpp>
#include <kernelmill/passes/layouts/conversions.hpp>
#include <kernelmill/passes/layouts/epilogue.hpp>
#include <kernelmill/passes/staging/matrix_layouts.hpp>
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

/// The multiply whose accumulator a tile is computed from, element by element, if there is one.
inline std::optional<op::product> product_behind(kernel_graph const& data, tracer const& trace, coordinate_id tile) {
    dimension_set tiled = 0;
    for (int const number : members(data.at<coord::tile>(tile).dimensions)) {
        tiled |= data.dimension(number).tile > 1 ? only(number) : 0;
    }
    for (op_id const source : trace.dependencies(tile)) {
        if (auto const* product = data.get_if<op::start_multiply>(source);
            product != nullptr && (only(product->m) | only(product->n)) == tiled) {
            return *product;
        }
    }
    return std::nullopt;
}

/// A tile of another tensor with both dimensions is best loaded in the long runs that `widen_stores` makes. A reduction
/// between waves needs LDS of its own.
inline bool is_plain_epilogue(kernel_graph const& data, dimension_set both) {
    auto const is_plain = [&](op_id which) {
        auto const* load = data.get_if<op::load>(which);
        return data.get_if<op::reduce_tile>(which) == nullptr &&
               (load == nullptr || (data.at<coord::tile>(load->tile).dimensions & both) != both);
    };
    auto const crosses_waves = [&](op_id which) {
        auto const* reduce = data.get_if<op::reduce_tile>(which);
        return reduce != nullptr && data.dimension(reduce->dimension).waves > 1;
    };
    return ranges::all_of(data.bodies[data.root], is_plain) &&
           ranges::none_of(data.flatten(data.bodies[data.root]), crosses_waves);
}

KERNELMILL_INLINE std::optional<final_store> store_of_sums(kernel_graph const& data) {
    op_list stores = data.flatten(data.bodies[data.root]);
    erase_if(stores, [&](op_id which) { return data.get_if<op::store>(which) == nullptr; });
    if (data.tiling.options.store_through_lds || data.tiling.frugal || data.rings.empty() || stores.size() != 1 ||
        ranges::count(data.bodies[data.root], stores[0]) == 0) {
        return std::nullopt;
    }
    op::store const& store = *data.get_if<op::store>(stores[0]);
    tracer const trace(data);
    std::optional<op::product> const product = product_behind(data, trace, store.tile);
    lane_layout const& own = data.at<coord::tile>(store.tile).layout;
    if (!product || (data.at<coord::tensor>(store.tensor).aliases.ordered && !trace.readers(store.tensor).empty()) ||
        !is_plain_epilogue(data, only(product->m) | only(product->n)) ||
        !(own.lanes.empty() || own == data.at<coord::tile>(product->accumulator).layout)) {
        return std::nullopt;
    }
    return final_store{stores[0], *product};
}

KERNELMILL_INLINE op_id add_relayout_in_slices(kernel_graph& data, coordinate_id tile, coordinate_id source,
                                               op::product const& product, std::pair<int, int> inner,
                                               std::pair<int, int> outer, int run, int outer_run) {
    lane_layout layout = layout_for_memory({.extents = {inner, outer},
                                            .work_items = data.gpu->wave_size,
                                            .widest = run,
                                            .packed = outer.first,
                                            .unit = outer_run});
    layout_digits const lanes = data.at<coord::tile>(source).layout.lanes;
    for (std::size_t wave_digit = instruction_of(data, product).accumulator_layout().lanes.size();
         wave_digit < lanes.size(); ++wave_digit) {
        layout.lanes.push_back(lanes[wave_digit]);
    }
    bounded_vector<layout_digit, 2> slices;
    for (auto const& [number, places] : {inner, outer}) {
        slices.push_back({data.dimension(number).tile / data.dimension(number).waves / places, number, places});
        layout.values.push_back(slices.back());
    }
    data.lay_out(tile, layout);
    return add_relayout(data, tile, source, slices);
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
    auto const relays_result = [&](op_id which) {
        auto const* relayout = data.get_if<op::relayout>(which);
        return relayout != nullptr && relayout->stores_blocks;
    };
    if (ring_of_results(data) || ranges::any_of(data.bodies[data.root], relays_result)) {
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
