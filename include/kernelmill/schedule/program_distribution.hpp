// How the tiles of a tile program go to workgroups: persistence, clusters and splits.
#pragma once

#include <kernelmill/define/definition.hpp>
#include <kernelmill/schedule/tiling_search.hpp>
#include <kernelmill/support/config.hpp>

#include <optional>

namespace kernelmill::detail {

/// Once its tiles are chosen. Throws for a setting that it cannot honour.
KERNELMILL_INLINE void distribute_program(definition const& source, kernel_outline const& outline,
                                          target_info const& gpu, extents_by_dimension const* extents,
                                          kernel_tiling& tiling);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/schedule/program_distribution.ipp>
#endif
