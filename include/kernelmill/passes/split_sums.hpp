// Has a workgroup sum over just its share of a tile's steps. Each that shares a tile stores its sums in the workspace
// and counts itself as arrived; the last to arrive adds them all, in a fixed order, and goes on to the epilogue. None
// ever waits for another.
#pragma once

#include <kernelmill/passes/take_turns.hpp>

namespace kernelmill::detail {

struct split_sums : pass {
    static constexpr std::string_view name = "split_sums";
    using acts_on = kind_set<op::fill>;
    using adds = kind_set<op::conditional, op::save_sums, op::add_sums, op::count_arrivals>;
    using after = kind_set<take_turns>;

    KERNELMILL_INLINE static void run(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/split_sums.ipp>
#endif
