// Joins multiplies to the element-wise work around them without LDS or copies. An operand that is computed from an
// accumulator, or that a loop does not change, stays in registers; an accumulator that starts at zero is overwritten.
#pragma once

#include <kernelmill/analysis/loop_shapes.hpp>
#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/passes/staging/stage_operands.hpp>

namespace kernelmill::detail {

struct chain_multiplies : pass {
    static constexpr std::string_view name = "chain_multiplies";
    using after = kind_set<property::tiled>;
    using before = kind_set<stage_operands>;

    KERNELMILL_INLINE op_list operator()(kernel_graph& data, op_id which, op::multiply product);
    KERNELMILL_INLINE void finish(kernel_graph& data);

private:
    KERNELMILL_INLINE std::optional<lane_layout> followed_accumulator(kernel_graph& data, op::multiply& product,
                                                                      bool is_a) const;
    KERNELMILL_INLINE bool is_worth_keeping(kernel_graph& data, op_id which, op::multiply const& product, bool is_a);
    KERNELMILL_INLINE op_list keep_in_registers(kernel_graph& data, op::multiply& product, bool is_a);

    /// Of the graph as it came.
    std::optional<tracer> trace_;
    side_table<op_id, op_id> loops_;
    /// By the operation that they follow, the assignments of operands.
    side_table<op_id, op_list> following_;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/staging/chain_multiplies.ipp>
#endif
