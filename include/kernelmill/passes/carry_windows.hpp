// Replaces the address that a fill computes on each trip of its loop by a window that moves one tile at a time.
#pragma once

#include <kernelmill/passes/fold_tiles.hpp>

namespace kernelmill::detail {

struct carry_windows : pass {
    static constexpr std::string_view name = "carry_windows";
    using acts_on = kind_set<op::fill>;
    using adds = kind_set<op::open_window, op::advance_window, op::set_coordinate>;
    using after = kind_set<fold_tiles>;

    KERNELMILL_INLINE static void run(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/carry_windows.ipp>
#endif
