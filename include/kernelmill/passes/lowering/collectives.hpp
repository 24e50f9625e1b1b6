// Scans, reductions by a rule, and sorts of a tile. Each is a network of steps in which a place meets the one that
// differs from it in one bit, so it does not depend on where in the lanes those lie.
#pragma once

#include <kernelmill/passes/lowering/tile_values.hpp>

namespace kernelmill::detail {

/// Returns the number of each of its variables, with its new value. Throws unless the tile is a power of two.
KERNELMILL_INLINE lean_vector<std::pair<int, expr>> read_collective(kernel_graph& data, tile_values& terms,
                                                                    statement const& made);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/lowering/collectives.ipp>
#endif
