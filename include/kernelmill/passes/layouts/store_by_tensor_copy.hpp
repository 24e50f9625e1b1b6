// Has the result of a contraction go through LDS to the tensor mover, which stores it while the next tile is summed.
// Each warp has slots of its own, so no barrier is needed.
#pragma once

#include <kernelmill/passes/layouts/assign_layouts.hpp>

namespace kernelmill::detail {

struct widen_stores;

struct store_by_tensor_copy : pass {
    static constexpr std::string_view name = "store_by_tensor_copy";
    using acts_on = kind_set<op::start_multiply>;
    using after = kind_set<lower_multiplies>;
    using before = kind_set<widen_stores, assign_layouts>;
    using with = kind_set<capability::tensor_stores>;

    KERNELMILL_INLINE static void apply(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/layouts/store_by_tensor_copy.ipp>
#endif
