// The next tiling to try for a kernel that does not fit.
#pragma once

#include <kernelmill/schedule/program_products.hpp>
#include <kernelmill/support/config.hpp>

#include <optional>

namespace kernelmill::detail {

/// With the longest tile halved that the schedule left open and the matrix instructions can spare; else with fewer open
/// stages, or more open waves, or half the waves on half the tile. Where there is none because a tile must hold its
/// whole dimension, or a smaller one would race, it throws to say so.
KERNELMILL_INLINE std::optional<kernel_tiling> smaller_tiling(definition const& source, kernel_outline const& kernel,
                                                              target_info const& gpu, kernel_tiling const& tiling);

KERNELMILL_INLINE int most_program_waves(definition const& source, target_info const& gpu);

/// `why` says why one tile cannot hold the dimension.
[[noreturn]] KERNELMILL_INLINE void refuse_reduced_tile(definition const& source, int dimension, std::string_view why);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/schedule/shrinking.ipp>
#endif
