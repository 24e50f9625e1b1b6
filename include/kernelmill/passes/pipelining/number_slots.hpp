// Gives each ring the number of its current tile, from which follow its slot and the phase of its arrival barriers.
// Those remember their phase, so for them the count goes on from one run of a loop to the next.
#pragma once

#include <kernelmill/passes/distribution/split_k.hpp>

namespace kernelmill::detail {

struct number_slots : pass {
    static constexpr std::string_view name = "number_slots";
    using acts_on = kind_set<op::fill>;
    using adds = kind_set<op::carry_count>;
    using after = kind_set<split_k>;

    KERNELMILL_INLINE static void apply(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/pipelining/number_slots.ipp>
#endif
