// Lowers the multiplies whose matrix instruction reads LDS itself. In a loop, those of one trip run while the next
// trip waits for its operands.
#pragma once

#include <kernelmill/passes/lower_multiplies.hpp>

namespace kernelmill::detail {

struct multiply_in_lds : pass {
    static constexpr std::string_view name = "multiply_in_lds";
    using acts_on = kind_set<op::multiply>;
    using adds = kind_set<op::start_multiply, op::finish_multiplies, op::set_coordinate>;
    using after = kind_set<stage_operands>;
    using before = kind_set<lower_multiplies>;

    KERNELMILL_INLINE static void run(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/multiply_in_lds.ipp>
#endif
