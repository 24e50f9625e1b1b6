// Where a lane's run of sums is shorter than the widest store, has lanes exchange sums until it is not. Narrow stores
// fill only part of each sector of the cache, and take several times as long.
#pragma once

#include <kernelmill/passes/layouts/assign_layouts.hpp>

namespace kernelmill::detail {

struct widen_stores : pass {
    static constexpr std::string_view name = "widen_stores";
    using acts_on = kind_set<op::start_multiply, op::multiply_fragments>;
    using adds = kind_set<op::exchange, op::relayout>;
    using after = kind_set<lower_multiplies>;
    using before = kind_set<assign_layouts>;

    KERNELMILL_INLINE static void apply(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/layouts/widen_stores.ipp>
#endif
