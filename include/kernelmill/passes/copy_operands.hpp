// Has the tensor mover, or loads that go straight to LDS, fill each ring that was laid out for them.
#pragma once

#include <kernelmill/passes/stage_operands.hpp>

namespace kernelmill::detail {

struct assign_layouts;

struct copy_operands : pass {
    static constexpr std::string_view name = "copy_operands";
    using acts_on = kind_set<op::fill>;
    using adds = kind_set<op::mover_copy, op::direct_copy>;
    using after = kind_set<stage_operands>;
    using before = kind_set<assign_layouts>;

    KERNELMILL_INLINE static void run(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/copy_operands.ipp>
#endif
