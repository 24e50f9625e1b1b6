// For waves that run in step: replaces the steps of the rings by a barrier wherever the tracer shows that two accesses
// to one slot, in the same trip of a loop or not, would otherwise race.
#pragma once

#include <kernelmill/passes/prefetch.hpp>

namespace kernelmill::detail {

struct place_barriers : pass {
    static constexpr std::string_view name = "place_barriers";
    using acts_on = op::slot_steps;
    using adds = kind_set<op::barrier>;
    using removes = op::slot_steps;
    using after = kind_set<prefetch>;

    KERNELMILL_INLINE static void run(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/place_barriers.ipp>
#endif
