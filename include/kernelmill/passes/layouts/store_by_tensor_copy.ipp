#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/passes/indexing/result_boxes.hpp>
#include <kernelmill/passes/layouts/store_by_tensor_copy.hpp>
#include <kernelmill/schedule/resources.hpp>

namespace kernelmill::detail {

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

KERNELMILL_INLINE void store_by_tensor_copy::apply(kernel_graph& data) {
    code_options const& options = data.tiling.options;
    op_list stores = data.flatten(data.bodies[data.root]);
    erase_if(stores, [&](op_id which) { return data.get_if<op::store>(which) == nullptr; });
    if (!options.mover_stores || options.store_through_lds || data.tiling.frugal || data.rings.empty() ||
        stores.size() != 1 || ranges::count(data.bodies[data.root], stores[0]) == 0) {
        return;
    }
    op::store store = *data.get_if<op::store>(stores[0]);
    auto const tensor = data.at<coord::tensor>(store.tensor);
    tracer const trace(data);
    std::optional<op::product> const product = product_behind(data, trace, store.tile);
    if (!product || !store.picks.empty() || !tensor.lies.tensor_copies || tensor.inner() != product->n ||
        !tensor.dimensions.contains(product->m) || (tensor.grain.bits != 16 && tensor.grain.bits != 32) ||
        (tensor.aliases.ordered && !trace.readers(store.tensor).empty()) ||
        !is_plain_epilogue(data, only(product->m) | only(product->n))) {
        return;
    }
    lane_layout const layout = data.at<coord::tile>(product->accumulator).layout;
    if (lane_layout const own = data.at<coord::tile>(store.tile).layout; own.lanes.empty() || own == layout) {
        store.through = add_result_ring(data, *product, tensor.type, spare_lds_bytes(data));
        data.operations[stores[0]] = store;
        if (store.through && own.lanes.empty()) {
            data.lay_out(store.tile, layout);
        }
    }
}

} // namespace kernelmill::detail
