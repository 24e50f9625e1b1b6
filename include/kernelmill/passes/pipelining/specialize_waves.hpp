// For targets with arrival barriers: moves the independent fills, in copies of their loops, to waves of their own.
// These run as far ahead as the rings allow.
#pragma once

#include <kernelmill/passes/layouts/fold_tiles.hpp>
#include <kernelmill/passes/staging/copy_operands.hpp>
#include <kernelmill/passes/staging/multiply_in_lds.hpp>

namespace kernelmill::detail {

struct specialize_waves : pass {
    static constexpr std::string_view name = "specialize_waves";
    using acts_on = kind_set<op::fill>;
    using adds = kind_set<op::wave_region, op::open_rings>;
    using after = kind_set<copy_operands, multiply_in_lds, fold_tiles>;
    using with = kind_set<capability::arrival_barriers>;

    KERNELMILL_INLINE static void apply(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/pipelining/specialize_waves.ipp>
#endif
