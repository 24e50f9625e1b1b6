// Turns the contractions along each dimension into one loop over its tiles, which computes their operands and
// multiplies them.
#pragma once

#include <kernelmill/passes/distribution/assign_workgroups.hpp>
#include <kernelmill/passes/lowering/read_definition.hpp>
#include <kernelmill/passes/pass.hpp>

namespace kernelmill::detail {

struct lower_contractions : pass {
    static constexpr std::string_view name = "lower_contractions";
    using acts_on = kind_set<op::contraction>;
    using adds = kind_set<op::for_loop, op::multiply>;
    using removes = kind_set<op::contraction>;
    using after = kind_set<read_definition, assign_workgroups>;

    KERNELMILL_INLINE static void apply(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/lowering/lower_contractions.ipp>
#endif
