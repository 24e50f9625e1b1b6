// Cuts a definition into steps.
#pragma once

#include <kernelmill/generate/step_plan.hpp>

namespace kernelmill::detail {

/// What fits one kernel is one step, with the definition unchanged. Several workgroups share each of the reductions in
/// `added`, along a dimension of parts that follows the definition's last. Throws for an option out of range, and for
/// a schedule that the main step cannot use; another step that cannot use it has the default.
KERNELMILL_INLINE step_plan plan_steps(definition const& source, target gpu, schedule const& wanted,
                                       added_steps added = {});

/// The same, for code that must be right for every size. Throws for a tile program whose code depends on an extent.
KERNELMILL_INLINE step_plan plan_for_any_call(definition const& source, target gpu, schedule const& wanted);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/generate/steps.ipp>
#endif
