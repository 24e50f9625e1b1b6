// Expands each loop that fills or multiplies. Its steady trips, which need no masks, get a loop of their own. Fills
// start ahead of their trips, unless producers will run them; multiplies that run in the background end in the next
// trip.
#pragma once

#include <kernelmill/passes/pipelining/carry_windows.hpp>
#include <kernelmill/passes/pipelining/number_slots.hpp>

namespace kernelmill::detail {

struct pipeline_loops : pass {
    static constexpr std::string_view name = "pipeline_loops";
    using needs = kind_set<op::fill>;
    using adds = kind_set<op::set_coordinate, op::hand_over, op::barrier, op::conditional>;
    using after = kind_set<carry_windows, number_slots>;

    KERNELMILL_INLINE op_list operator()(kernel_graph& data, op_id which, op::for_loop const& loop) const;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/pipelining/pipeline_loops.ipp>
#endif
