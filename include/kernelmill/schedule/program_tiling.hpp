// Fills in what the schedule of a tile program leaves out, and checks that its tiles fit.
#pragma once

#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/schedule/choose_tiling.hpp>
#include <kernelmill/schedule/tiling_search.hpp>

#include <optional>

namespace kernelmill::detail {

/// Every number in `wanted` is in range, and `extents` may be null. It allocates nothing unless it throws.
KERNELMILL_INLINE kernel_tiling choose_program_tiling(definition const& source, kernel_outline const& kernel,
                                                      target_info const& gpu, schedule const& wanted,
                                                      extents_by_dimension const* extents);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/schedule/program_tiling.ipp>
#endif
