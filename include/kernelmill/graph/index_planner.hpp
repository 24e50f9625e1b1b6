// The pieces of a tile's moves, with the address and mask of each.
#pragma once

#include <kernelmill/graph/coordinate_walk.hpp>

namespace kernelmill::detail {

/// For operations that stand where `walk` does.
class index_planner {
public:
    index_planner(kernel_graph& data, coordinate_walk const& walk) : data_(data), walk_(walk) {}

    /// The address of a tensor's current tile.
    KERNELMILL_INLINE formula tile_address(coordinate_id tensor) const;
    /// The bytes from one tile to the next along a dimension.
    KERNELMILL_INLINE formula tile_step(coordinate_id tensor, int dimension) const;

    KERNELMILL_INLINE index_plan global_move(coordinate_id tile, coordinate_id tensor, bool stores) const;
    /// The tile starts `first` elements along `dimension`.
    KERNELMILL_INLINE index_plan lds_move(coordinate_id tile, coordinate_id ring, bool stores, int dimension = 0,
                                          int first = 0) const;
    KERNELMILL_INLINE index_plan masked_assignment(op::assign const& assignment) const;
    KERNELMILL_INLINE index_plan mover_copy(op::mover_copy const& copy) const;
    KERNELMILL_INLINE index_plan lds_multiply(op::product const& product, matrix_instruction const& unit) const;

private:
    kernel_graph& data_;
    coordinate_walk const& walk_;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/graph/index_planner.ipp>
#endif
