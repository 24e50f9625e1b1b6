// For targets with arrival barriers: moves the independent fills, in copies of their loops, to waves of their own.
// These run as far ahead as the rings allow.
#pragma once

#include <kernelmill/passes/copy_operands.hpp>
#include <kernelmill/passes/fold_tiles.hpp>
#include <kernelmill/passes/multiply_in_lds.hpp>

namespace kernelmill::detail {

struct assign_producers : pass {
    static constexpr std::string_view name = "assign_producers";
    using acts_on = kind_set<op::fill>;
    using adds = kind_set<op::wave_region, op::open_rings>;
    using after = kind_set<copy_operands, multiply_in_lds, fold_tiles>;

    KERNELMILL_INLINE static void run(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/assign_producers.ipp>
#endif
