// Gives every tile a layout. Tiles that meet in element-wise work get layouts that agree, as far as they can: those of
// the sums among them, or else ones that suit memory.
#pragma once

#include <kernelmill/graph/kernel_graph.hpp>
#include <kernelmill/layout/tile_layouts.hpp>

namespace kernelmill::detail {

/// An operation needs the lanes of `narrow` to hold what those of `wide` do, along the dimensions that it has.
struct layout_link {
    coordinate_id narrow;
    coordinate_id wide;
    op_id by;
    bool divergent = false;
};

class layout_solver {
public:
    KERNELMILL_INLINE explicit layout_solver(kernel_graph& data);

    lean_vector<layout_link> const& links() const { return links_; }

    /// The loads that all lanes run, and whose tiles are not on their way to LDS.
    KERNELMILL_INLINE op_list free_loads();

private:
    /// Tiles with the same dimensions that are to have one layout, and what the moves among them would like.
    struct group {
        lean_vector<coordinate_id> tiles;
        /// The groups that it is linked to.
        lean_vector<coordinate_id> neighbours;
        /// The most elements that one access to any of their memories moves.
        int longest_run = 1;
        /// The dimension along which some of them are stored packed, and how many elements then fill whole bytes.
        int packed = layout_digit::replicated;
        int unit = 1;
        int work_items = 0;
        /// Innermost first: those of the first tensor that has the most; of a stored one, if there is a choice.
        lean_vector<int> order;
        bool stored = false;
        /// That tensor takes one element at a time.
        bool unaligned = false;
        /// The inner dimension of a ring that it moves to or from.
        int ring_inner = layout_digit::replicated;
        bool feeds_matrix_unit = false;
        /// The outer dimension of that ring, if its rows are long.
        int ring_outer = layout_digit::replicated;
        bool is_gathered = false;
        /// The tile whose layout the others take.
        coordinate_id model;
    };

    KERNELMILL_INLINE void find_links(body_id body, coordinate_id condition);
    KERNELMILL_INLINE void link(coordinate_id narrow, coordinate_id wide, op_id by, bool divergent);
    KERNELMILL_INLINE void unite(coordinate_id one, coordinate_id other);
    KERNELMILL_INLINE coordinate_id leader_of(coordinate_id tile);
    KERNELMILL_INLINE void note_wishes(op_id which, group& wishing) const;
    KERNELMILL_INLINE layout_request request_for(group const& wishing, dimension_set spanned) const;
    KERNELMILL_INLINE void settle(coordinate_id leader, lane_layout const& layout);
    KERNELMILL_INLINE void spread_from(coordinate_id leader);
    KERNELMILL_INLINE lane_layout first_layout(coordinate_id leader);

    dimension_set dimensions_of(coordinate_id tile) const { return data_.at<coord::tile>(tile).dimensions; }
    bool is_laid_out(coordinate_id tile) const { return !data_.at<coord::tile>(tile).layout.lanes.empty(); }

    kernel_graph& data_;
    lean_vector<layout_link> links_;
    op_list undiverged_loads_;
    /// By tile, another of its group. By tensor or ring, a tile that moves to or from it.
    side_table<coordinate_id, coordinate_id> parents_;
    /// By leader.
    side_table<coordinate_id, group> groups_;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/layouts/layout_solver.ipp>
#endif
