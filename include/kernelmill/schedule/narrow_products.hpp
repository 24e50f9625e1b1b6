// Lets a target multiply small floats as they are, where the definition has them widened for any target.
#pragma once

#include <kernelmill/define/definition.hpp>
#include <kernelmill/target/target.hpp>

namespace kernelmill::detail {

/// It changes the contractions whose scales meet their sums. No term changes its place. Returns whether it changed
/// any.
KERNELMILL_INLINE bool narrow_products(definition& source, target_info const& gpu);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/schedule/narrow_products.ipp>
#endif
