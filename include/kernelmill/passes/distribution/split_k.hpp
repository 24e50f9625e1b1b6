// Has a workgroup sum over just its share of a tile's steps. Each that shares a tile stores its sums in the workspace
// and counts itself as arrived; the last to arrive adds them all, or joins them by the program's rule, in a fixed
// order, and goes on to the epilogue. None ever waits for another.
#pragma once

#include <kernelmill/passes/distribution/persist.hpp>

namespace kernelmill::detail {

struct split_k : pass {
    static constexpr std::string_view name = "split_k";
    using acts_on = kind_set<op::fill, op::join_parts>;
    using adds = kind_set<op::conditional, op::save_sums, op::add_sums, op::load_sums, op::count_arrivals>;
    using removes = kind_set<op::join_parts>;
    using after = kind_set<persist>;

    KERNELMILL_INLINE static void apply(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/distribution/split_k.ipp>
#endif
