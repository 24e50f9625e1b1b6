// Checks that the addresses and masks of each operation use only the arguments that the tracer gives for it.
#pragma once

#include <kernelmill/passes/indexing/compute_indices.hpp>

namespace kernelmill::detail {

struct audit_arguments : pass {
    static constexpr std::string_view name = "audit_arguments";
    using after = kind_set<compute_indices>;

    KERNELMILL_INLINE static void apply(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/indexing/audit_arguments.ipp>
#endif
