// How tiles lie in LDS. Where they lie is settled later, by `allocate_lds`.
#pragma once

#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/graph/kernel_graph.hpp>

namespace kernelmill::detail {

/// How the lanes of a matrix instruction read its operand, which decides how chunks are spread over the banks.
struct operand_reading {
    /// The waves that share the inner dimension, where each must start on a panel.
    int inner_waves = 1;
    /// Along k, between lanes that share a row; 0 if the matrix instruction itself reads LDS.
    int lanes_apart = 0;
    /// k is the outer dimension, and reads turn the tile.
    bool transposes = false;
    /// Lanes turn the tile as they store it, so neighbours write rows that are a chunk's elements apart.
    bool stored_across = false;
    /// 32 lanes read neighbouring rows or columns from 64 banks, and not 16.
    bool wide = false;
    /// Eight lanes read 64 bytes from each of two neighbouring rows, which must therefore lie side by side.
    bool half_rows = false;
};

/// One slot for an operand of matrix instructions.
KERNELMILL_INLINE coord::ring operand_ring(kernel_graph& data, element_type type, int outer, int inner,
                                           operand_reading reading = {});

/// The same in whole rows with a gap after each, which is what AMD's tensor mover can write.
KERNELMILL_INLINE coord::ring padded_operand_ring(kernel_graph& data, element_type type, int outer, int inner);

/// One slot for a scale for each `block` places along `inner`.
KERNELMILL_INLINE coord::ring scale_ring(kernel_graph& data, int outer, int inner, int block, bool in_panels);

/// One slot for the elements of a tensor with blocks, in its own order. Its tile is 1 along all but these dimensions.
KERNELMILL_INLINE coord::ring block_ring(kernel_graph& data, coord::tensor const& tensor, int along, int k);
/// One slot for lanes to read and write along either of its last two dimensions. `padding` is in elements, or
/// `swizzled_rows`. The places that `left_out` steps through are not held.
KERNELMILL_INLINE coord::ring plain_ring(kernel_graph& data, element_type type, dimension_list const& dimensions,
                                         int padding, std::span<layout_digit const> left_out = {});

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/staging/lds_layouts.ipp>
#endif
