// What the four kinds of move between registers and memory have in common.
#pragma once

#include <kernelmill/graph/kernel_graph.hpp>
#include <kernelmill/support/overloaded.hpp>

namespace kernelmill::detail {

struct move_view {
    coordinate_id tile;
    /// A tensor or a ring.
    coordinate_id memory;
    coordinate_id window;
    pick_list picks;
    plan_id plan;
    bool stores = false;
    update how = update::replace;
};

/// Of a tensor or a ring.
inline memory_grain grain_of(kernel_graph const& data, coordinate_id memory) {
    return data.is<coord::ring>(memory) ? data.at<coord::ring>(memory).grain : data.at<coord::tensor>(memory).grain;
}

inline int inner_of(kernel_graph const& data, coordinate_id memory) {
    return data.is<coord::ring>(memory) ? data.at<coord::ring>(memory).inner : data.at<coord::tensor>(memory).inner();
}

/// Whether scales lie in the order of `swizzled_scale_place`.
inline bool is_in_panels(kernel_graph const& data, coordinate_id memory) {
    return data.is<coord::ring>(memory) ? data.at<coord::ring>(memory).in_panels
                                        : data.at<coord::tensor>(memory).lies.swizzled;
}

/// It has no tile for any other kind of operation.
inline move_view view_move(operation const& held) {
    if (!is_among(op::tile_moves{}, held)) {
        return {};
    }
    return visit_kinds<move_view>(
        op::tile_moves{}, held,
        overloaded{
            [](op::load const& move) { return move_view{move.tile, move.tensor, move.window, move.picks, move.plan}; },
            [](op::store const& move) {
                return move_view{move.tile, move.tensor, {}, move.picks, move.plan, true, move.how};
            },
            [](op::lds_load const& move) { return move_view{move.tile, move.ring, {}, move.picks, move.plan}; },
            [](op::lds_store const& move) { return move_view{move.tile, move.ring, {}, move.picks, move.plan, true}; },
        });
}

} // namespace kernelmill::detail
