#include <kernelmill/graph/result_boxes.hpp>
#include <kernelmill/passes/store_by_mover.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

/// A tile of another tensor with both dimensions is best loaded in the long runs that `widen_stores` makes.
inline bool is_plain_epilogue(kernel_graph const& data) {
    dimension_set const both = only(data.cut.along_m) | only(data.cut.along_n);
    op_list const& list = data.bodies[data.root];
    auto const is_plain = [&](op_id which) {
        auto const* load = data.get_if<op::load>(which);
        return data.get_if<op::reduce_tile>(which) == nullptr &&
               (load == nullptr || (data.at<coord::tile>(load->tile).dimensions & both) != both);
    };
    auto const starts = [&](op_id which) { return data.get_if<op::start_multiply>(which) != nullptr; };
    return ranges::all_of(list, is_plain) && ranges::any_of(data.flatten(list), starts);
}

inline int spare_lds_bytes(kernel_graph const& data) {
    // Workgroups that share sums pass a word or two through LDS.
    std::int64_t spare = data.gpu->lds_bytes - 4 * widest_access_bytes;
    for (coordinate_id const ring : data.rings) {
        spare -= ring_bytes(*data.gpu, data.at<coord::ring>(ring).slot_bytes, data.at<coord::ring>(ring).slots);
    }
    return static_cast<int>(spare);
}

KERNELMILL_INLINE void store_by_mover::run(kernel_graph& data) {
    code_options const& options = data.cut.options;
    if (data.source->program || data.source->stores.size() != 1 || !options.mover_stores || options.store_through_lds ||
        !is_plain_epilogue(data)) {
        return;
    }
    for (op_id const which : data.bodies[data.root]) {
        auto* store = held_if<op::store>(data.operations[which]);
        if (store == nullptr || !store->picks.empty()) {
            continue;
        }
        auto const tensor = data.at<coord::tensor>(store->tensor);
        if (tensor.lies.movable && tensor.inner() == data.cut.along_n && tensor.dimensions.contains(data.cut.along_m) &&
            (tensor.grain.bits == 16 || tensor.grain.bits == 32)) {
            store->through = add_result_ring(data, tensor.type, spare_lds_bytes(data));
        }
    }
}

} // namespace kernelmill::detail
