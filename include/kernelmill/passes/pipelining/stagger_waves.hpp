// Has half of the waves run a loop one barrier behind the others, so that on each SIMD one wave multiplies while the
// other does its vector work (ping-pong).
//
// That is safe where the loop's only barriers are the two around its vector work. Any two accesses that a barrier must
// order then have both between them.
#pragma once

#include <kernelmill/passes/resources/place_barriers.hpp>
#include <kernelmill/support/config.hpp>

namespace kernelmill::detail {

struct unroll_loops;

struct stagger_waves : pass {
    static constexpr std::string_view name = "stagger_waves";
    using needs = kind_set<op::multiply_fragments>;
    using adds = kind_set<op::assign, op::conditional>;
    using after = kind_set<place_barriers>;
    using before = kind_set<unroll_loops>;
    using without = kind_set<capability::arrival_barriers>;

    KERNELMILL_INLINE op_list operator()(kernel_graph& data, op_id which, op::for_loop const& loop) const;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/pipelining/stagger_waves.ipp>
#endif
