// What the matrix instructions ask of a tile program's tiles.
#pragma once

#include <kernelmill/define/definition.hpp>
#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/schedule/tiling.hpp>
#include <kernelmill/support/config.hpp>

#include <utility>

namespace kernelmill::detail {

KERNELMILL_INLINE matrix_instruction const& product_instruction(definition const& source, target_info const& gpu,
                                                                tile_product const& product);

/// The dimensions that lie along m and n of the matrix instruction.
KERNELMILL_INLINE std::pair<int, int> matrix_dimensions(definition const& source, target_info const& gpu,
                                                        kernel_tiling const& tiling, tile_product const& product);

/// The rings of the operands that come from tensors in the program's one loop. The rest of its LDS is known only once
/// its tiles have their layouts.
KERNELMILL_INLINE std::int64_t least_lds_bytes(definition const& source, target_info const& gpu,
                                               kernel_tiling const& tiling);

/// The longest block that is reduced along a dimension, or the rows of one place of a merged side; or 1.
KERNELMILL_INLINE int reduced_block(definition const& source, int dimension);

/// What the tile along a dimension must be a multiple of, with so many waves along it.
KERNELMILL_INLINE int tile_step(definition const& source, target_info const& gpu, kernel_tiling const& tiling,
                                int dimension, int waves);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/schedule/program_products.ipp>
#endif
