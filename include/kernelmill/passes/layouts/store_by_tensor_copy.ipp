#include <kernelmill/passes/indexing/result_boxes.hpp>
#include <kernelmill/passes/layouts/epilogue.hpp>
#include <kernelmill/passes/layouts/store_by_tensor_copy.hpp>
#include <kernelmill/schedule/resources.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE void store_by_tensor_copy::apply(kernel_graph& data) {
    std::optional<final_store> const last = store_of_sums(data);
    if (!last || !data.tiling.options.mover_stores) {
        return;
    }
    op::store store = *data.get_if<op::store>(last->store);
    auto const tensor = data.at<coord::tensor>(store.tensor);
    if (!store.picks.empty() || !tensor.lies.tensor_copies || tensor.inner() != last->product.n ||
        !tensor.dimensions.contains(last->product.m) || (tensor.grain.bits != 16 && tensor.grain.bits != 32)) {
        return;
    }
    store.through = add_result_ring(data, last->product, tensor.type, spare_lds_bytes(data));
    data.operations[last->store] = store;
    if (store.through && data.at<coord::tile>(store.tile).layout.lanes.empty()) {
        data.lay_out(store.tile, lane_layout(data.at<coord::tile>(last->product.accumulator).layout));
    }
}

} // namespace kernelmill::detail
