// Passes a contraction's rounded result through LDS where the tensor mover cannot store it: it is scattered or
// misaligned, or lies across the rows of its tensor. Warps then store whole sectors, for fewer instructions than
// exchanges take.
#pragma once

#include <kernelmill/passes/layouts/store_by_tensor_copy.hpp>

namespace kernelmill::detail {

struct relay_results : pass {
    static constexpr std::string_view name = "relay_results";
    using acts_on = kind_set<op::start_multiply>;
    using adds = kind_set<op::relayout>;
    using after = kind_set<store_by_tensor_copy>;
    using before = kind_set<widen_stores, assign_layouts>;
    using with = kind_set<capability::tensor_stores>;

    KERNELMILL_INLINE static void apply(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/layouts/relay_results.ipp>
#endif
