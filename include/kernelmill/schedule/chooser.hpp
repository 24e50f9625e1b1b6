// The one way from a definition and a schedule to a tiling.
#pragma once

#include <kernelmill/define/definition.hpp>
#include <kernelmill/schedule/tiling_search.hpp>
#include <kernelmill/support/config.hpp>

namespace kernelmill::detail {

/// `extents` may be null. It throws for a schedule that cannot be used, and otherwise allocates nothing.
KERNELMILL_INLINE kernel_tiling legal_tiling(definition const& source, kernel_outline const& outline,
                                             target_info const& gpu, schedule const& wanted,
                                             extents_by_dimension const* extents);

/// Throws unless one code can serve every extent, as that of `km::generate` must.
KERNELMILL_INLINE void check_for_any_call(definition const& source, kernel_outline const& outline,
                                          target_info const& gpu, schedule const& wanted);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/schedule/chooser.ipp>
#endif
