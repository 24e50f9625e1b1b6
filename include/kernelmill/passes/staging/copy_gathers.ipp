#include <kernelmill/graph/tensor_views.hpp>
#include <kernelmill/passes/staging/copy_gathers.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

/// Whether each lane moves whole chunks that lie alike in the tensor and the ring.
inline bool moves_whole_chunks(kernel_graph const& data, op::gather_copy const& copy) {
    auto const& tensor = data.at<coord::tensor>(copy.tensor);
    auto const& ring = data.at<coord::ring>(copy.ring);
    dimension_set split = copy.masked;
    for (pick const axis : copy.picks) {
        split |= only(axis.dimension) | data.at<coord::tile>(axis.places).dimensions;
    }
    int const chunk = ring.grain.chunk_elements();
    return tensor.lies.aligned && tensor.inner() == ring.inner && tensor.grain == ring.grain &&
           !ring.grain.is_packed() && ring.row_bytes != 0 && !has_blocks(data, tensor) &&
           (split & only(ring.inner)) == 0 &&
           run_along(data.at<coord::tile>(copy.tile).layout.values, ring.inner, chunk).length == chunk;
}

/// Written in indices, the places of a lane's neighbouring rows show what they have in common, such as their page.
inline void compute_from_indices(kernel_graph& data, op_list const& work) {
    for (op_id const which : work) {
        if (auto* assign = held_if<op::assign>(data.operations[which]);
            assign != nullptr && data.at<coord::tile>(assign->tile).index_value) {
            assign->value = data.at<coord::tile>(assign->tile).index_value;
        }
    }
}

KERNELMILL_INLINE op_list copy_gathers::operator()(kernel_graph& data, op_id which, op::fill const& fill) const {
    code_options const& options = data.tiling.options;
    // It is: acquire, the places, load, perhaps a mask, LDS store, commit.
    op_list steps = data.bodies[fill.body];
    auto const* store = steps.size() > 4 ? data.get_if<op::lds_store>(steps[steps.size() - 2]) : nullptr;
    if (store == nullptr || options.operands == data_path::registers || options.widest_access != widest_access_bytes ||
        data.tiling.frugal) {
        return {which};
    }
    auto const* mask = data.get_if<op::assign>(steps[steps.size() - 3]);
    std::size_t const place = steps.size() - (mask != nullptr ? 4 : 3);
    auto const* load = data.get_if<op::load>(steps[place]);
    if (load == nullptr || load->picks.empty() || store->tile != (mask != nullptr ? mask->tile : load->tile) ||
        (mask != nullptr &&
         (data.as_tile(mask->value) != load->tile ||
          data.at<coord::tile>(mask->tile).dimensions != data.at<coord::tile>(load->tile).dimensions))) {
        return {which};
    }
    op::gather_copy const copy{load->tile, load->tensor, fill.ring, load->picks, mask != nullptr ? mask->masked : 0};
    if (moves_whole_chunks(data, copy)) {
        // The places are found while the slot may still be full.
        op_list work(steps.begin() + 1, steps.begin() + place);
        compute_from_indices(data, work);
        append(work, {steps[0], data.add(copy)});
        data.bodies[fill.body] = work;
        data.at<coord::ring>(fill.ring).path = data_path::direct;
    }
    return {which};
}

} // namespace kernelmill::detail
