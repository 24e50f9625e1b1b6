// By option, passes the final sums through LDS, a block of each wave at a time, so that lanes hold runs of whole rows.
#pragma once

#include <kernelmill/passes/layouts/assign_layouts.hpp>

namespace kernelmill::detail {

struct store_through_lds : pass {
    static constexpr std::string_view name = "store_through_lds";
    using acts_on = kind_set<op::start_multiply, op::multiply_fragments>;
    using adds = kind_set<op::relayout>;
    using after = kind_set<lower_multiplies>;
    using before = kind_set<assign_layouts>;

    KERNELMILL_INLINE static void apply(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/layouts/store_through_lds.ipp>
#endif
