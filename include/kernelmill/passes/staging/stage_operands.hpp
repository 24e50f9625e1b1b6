// Passes each operand of a multiply through a ring in LDS, so that waves share the work of loading it.
#pragma once

#include <kernelmill/passes/distribution/assign_workgroups.hpp>
#include <kernelmill/passes/pass.hpp>

namespace kernelmill::detail {

struct stage_operands : pass {
    static constexpr std::string_view name = "stage_operands";
    using acts_on = kind_set<op::multiply>;
    using adds =
        kinds_plus<kind_set<op::fill, op::lds_store, op::lds_load, op::edge_only, op::barrier>, op::slot_steps>;
    using after = kind_set<assign_workgroups, property::tiled>;

    KERNELMILL_INLINE static void apply(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/staging/stage_operands.ipp>
#endif
