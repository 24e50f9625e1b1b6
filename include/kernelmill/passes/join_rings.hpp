// Has the rings that the tensor mover fills on each trip of a loop share one set of arrival barriers. In a cluster, the
// workgroups that need the same tile then each copy a part of it to all of them.
#pragma once

#include <kernelmill/passes/copy_operands.hpp>
#include <kernelmill/passes/multiply_in_lds.hpp>

namespace kernelmill::detail {

struct join_rings : pass {
    static constexpr std::string_view name = "join_rings";
    using acts_on = kind_set<op::mover_copy>;
    using after = kind_set<copy_operands, multiply_in_lds>;

    KERNELMILL_INLINE static void run(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/join_rings.ipp>
#endif
