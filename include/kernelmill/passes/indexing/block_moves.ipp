#include <kernelmill/passes/indexing/block_moves.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE formula warp_of(kernel_graph& data) {
    return data.wave() * (data.gpu->wave_size / data.gpu->exchange_width) + data.lane() / data.gpu->exchange_width;
}

KERNELMILL_INLINE coordinate_walk at_first_lane_of_warp(kernel_graph& data, coordinate_walk walk) {
    walk.bind(data.work_item, warp_of(data) * data.gpu->exchange_width);
    return walk;
}

/// The PTX ISA, "ldmatrix": each eight lanes give the rows of one block.
KERNELMILL_INLINE void move_to_row_of_lane(kernel_graph& data, tile_cursor& cursor, layout_digits const& values,
                                           int along_rows) {
    cursor.move_by(values[1].axis, data.lane() / 8 % 2 * values[1].stride);
    cursor.move_by(values[2].axis, data.lane() / 16 % 2 * values[2].stride);
    cursor.move_by(along_rows, data.lane() % 8);
}

KERNELMILL_INLINE index_plan plan_block_moves(kernel_graph& data, coordinate_walk const& walk,
                                              op::lds_load const& move) {
    auto const ring = data.at<coord::ring>(move.ring);
    layout_digits const values = data.at<coord::tile>(move.tile).layout.values;
    int const across = values[1].axis != values[0].axis ? values[1].axis : values[2].axis;
    bool const transposes = ring.inner != values[0].axis;
    tile_cursor cursor(data, at_first_lane_of_warp(data, walk), move.tile);
    index_plan plan{.slot = constant_slot(cursor.walk, ring),
                    .hoist = move.fragment,
                    .transposes = transposes,
                    .in_blocks = true,
                    .pieces = cursor.pieces({ring.grain.chunk_elements()})};
    for (piece& part : plan.pieces) {
        cursor.move_to(part.first_value, move.dimension, move.first);
        move_to_row_of_lane(data, cursor, values, transposes ? values[0].axis : across);
        set_piece_offset(part, slot_address(cursor.walk, ring) + cursor.walk.index(ring.offset),
                         data.gpu->lds_offset_span);
    }
    return plan;
}

} // namespace kernelmill::detail
