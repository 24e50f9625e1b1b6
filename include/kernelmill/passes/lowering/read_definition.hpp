// Turns the terms of a definition into the defined graph: loads, contractions, reductions, one assignment for each tree
// of element-wise work, and stores. Which of them it can add follows from the kinds of term; see `defined_graph`.
#pragma once

#include <kernelmill/passes/distribution/assign_workgroups.hpp>

namespace kernelmill::detail {

struct read_definition : pass {
    static constexpr std::string_view name = "read_definition";
    using adds = kind_set<op::load, op::assign, op::store>;
    using before = kind_set<assign_workgroups>;

    KERNELMILL_INLINE static void apply(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/lowering/read_definition.ipp>
#endif
