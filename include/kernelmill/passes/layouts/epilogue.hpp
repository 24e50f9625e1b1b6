// What follows the last multiply, for the passes that hand it the sums in another layout.
#pragma once

#include <kernelmill/graph/kernel_graph.hpp>

namespace kernelmill::detail {

/// Calls `convert` for each tile of sums that the epilogue reads, with a product that summed into it. The operations
/// that it returns go directly before the element-wise work, so that they fuse with it. Nothing is called unless the
/// sums are read only after their last write, outside every loop, as all their readers must change alike.
KERNELMILL_INLINE void convert_final_accumulators(kernel_graph& data,
                                                  function_ref<op_list(op::product const&)> convert);

/// Has all that writes `sums` write a new tile, which it returns. Those who read the old one need not change.
KERNELMILL_INLINE coordinate_id divert_accumulator(kernel_graph& data, coordinate_id sums);

struct final_store {
    op_id store;
    op::product product;
};

/// The kernel's only store, if its tile is computed from a started multiply's sums and can lie as those do.
KERNELMILL_INLINE std::optional<final_store> store_of_sums(kernel_graph const& data);

/// From a `source` that lies as sums do, to a `tile` whose lanes hold runs along the `inner` and the `outer`
/// dimension. Each slice has so many places of every wave along each.
KERNELMILL_INLINE op_id add_relayout_in_slices(kernel_graph& data, coordinate_id tile, coordinate_id source,
                                               op::product const& product, std::pair<int, int> inner,
                                               std::pair<int, int> outer, int run, int outer_run = 1);

/// The LDS from which the tensor mover stores the result, if it does.
KERNELMILL_INLINE coordinate_id ring_of_results(kernel_graph const& data);

/// What is left if no rings share their bytes.
KERNELMILL_INLINE int spare_lds_bytes(kernel_graph const& data);

/// The longest run along a dimension that some store could use.
KERNELMILL_INLINE int run_for_stores(kernel_graph const& data, int dimension);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/layouts/epilogue.ipp>
#endif
