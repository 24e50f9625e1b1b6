// Several dimensions in one side of a tile program's product, such as the heads of a group beside their queries.
//
// The side's own dimension becomes the rows of both, with the further one fastest, and keeps its number and name.
// Tensors get a new dimension in its place, and are gathered and scattered by the row.
#pragma once

#include <kernelmill/define/definition.hpp>
#include <kernelmill/define/schedule.hpp>
#include <kernelmill/support/config.hpp>

namespace kernelmill::detail {

/// Merges each further dimension of a side whose tile is given and is not 1, and scales the tile in `wanted` to match.
/// Throws where it cannot.
KERNELMILL_INLINE void merge_sides(definition& source, schedule& wanted);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/define/merged_sides.ipp>
#endif
