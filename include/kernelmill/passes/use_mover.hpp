// Has the tensor mover fill each ring that holds a plain copy of a tensor which the mover can read.
#pragma once

#include <kernelmill/passes/stage_operands.hpp>

namespace kernelmill::detail {

struct assign_layouts;

struct use_mover : pass {
    static constexpr std::string_view name = "use_mover";
    using acts_on = kind_set<op::fill>;
    using adds = kind_set<op::mover_copy>;
    using after = kind_set<stage_operands>;
    using before = kind_set<assign_layouts>;

    KERNELMILL_INLINE static void run(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/use_mover.ipp>
#endif
