// Adds a barrier wherever the tracer shows that two accesses, in the same trip of a loop or not, would otherwise race:
// to the same bytes of LDS or, in a tile program, to one tensor. Rings that have arrival barriers need none.
#pragma once

#include <kernelmill/passes/resources/allocate_lds.hpp>

namespace kernelmill::detail {

struct place_barriers : pass {
    static constexpr std::string_view name = "place_barriers";
    using acts_on = kind_set<op::lds_store, op::relayout>;
    using adds = kind_set<op::barrier>;
    using after = kind_set<allocate_lds>;

    KERNELMILL_INLINE static void apply(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/resources/place_barriers.ipp>
#endif
