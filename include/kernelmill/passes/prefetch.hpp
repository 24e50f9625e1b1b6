// For waves that both fill and multiply: fills a ring as far ahead as it has slots, and loads one tile further ahead
// into registers. A loop becomes a prologue, a steady part whose tiles are whole and need no masks, and a tail.
#pragma once

#include <kernelmill/passes/carry_windows.hpp>

namespace kernelmill::detail {

struct prefetch : pass {
    static constexpr std::string_view name = "prefetch";
    using acts_on = kind_set<op::fill>;
    using adds = kind_set<op::set_coordinate, op::hand_over, op::barrier>;
    using after = kind_set<carry_windows>;

    KERNELMILL_INLINE static void run(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/prefetch.ipp>
#endif
