// Gives each tile of the output to one workgroup, in an order that keeps the operands of neighbours in the cache.
#pragma once

#include <kernelmill/passes/pass.hpp>

namespace kernelmill::detail {

struct assign_workgroups : pass {
    static constexpr std::string_view name = "assign_workgroups";

    KERNELMILL_INLINE static void apply(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/distribution/assign_workgroups.ipp>
#endif
