// Operations on registers, and moves between those and tensors. A `plan` is empty until indices are computed.
#pragma once

#include <kernelmill/define/statement_kind.hpp>
#include <kernelmill/graph/connections.hpp>
#include <kernelmill/graph/index_plan.hpp>
#include <kernelmill/numeric/exact_number.hpp>

namespace kernelmill::detail::op {

struct load {
    static constexpr std::string_view name = "load";
    coordinate_id tile;
    coordinate_id tensor;
    coordinate_id window;
    pick_list picks;
    plan_id plan;
    /// A loop carries the tile, so every load of it writes the same registers.
    bool carried = false;

    connections connect() const {
        return after_picks(picks, {{tensor, use::read}, {window, use::read}, {tile, use::write}});
    }
};

struct store {
    static constexpr std::string_view name = "store";
    coordinate_id tile;
    coordinate_id tensor;
    pick_list picks;
    plan_id plan;

    /// If the tensor mover stores it, the ring on the way. Each warp has bytes of its own there, so it is not traced.
    coordinate_id through;
    /// An atomic one takes the type of the tile, which has the size of the tensor's.
    update how = update::replace;
    connections connect() const { return after_picks(picks, {{tile, use::read}, {tensor, use::write}}); }
};

/// A tile in `value` stands for its element at the same place, and is broadcast along the dimensions that it lacks.
/// A dimension stands for the element's place along it.
struct assign {
    static constexpr std::string_view name = "assign";
    coordinate_id tile;
    expr value;
    /// Past the extent of these dimensions, the element is `beyond`.
    dimension_set masked = 0;
    exact_number beyond;
    plan_id plan;
    /// Many of a lane's values have the same inputs, and are computed once. No input is written while it lives.
    bool repeats = false;

    connections connect() const { return {{tile, use::write}}; }
};

/// The same elements in another layout. Each lane trades half of its values with the lane that differs in `lane_bit`.
/// What that bit stood for becomes the digit `gained` of the values, and their digit `given` takes its place.
/// With no such digit they trade all their values, and then hold the same.
struct exchange {
    static constexpr std::string_view name = "exchange";
    coordinate_id tile;
    coordinate_id source;
    int lane_bit = 0;
    layout_digit gained;
    layout_digit given;
    connections connect() const { return {{source, use::read}, {tile, use::write}}; }
};

/// Each place gets the element of the one that differs from it in the bit `distance`, along a dimension of the tile.
struct partner {
    static constexpr std::string_view name = "partner";
    coordinate_id tile;
    coordinate_id source;
    int dimension = 0;
    int distance = 1;
    /// Once layouts are known: the bit in which the two lanes differ, or 0 if one lane holds both.
    int lane_bit = 0;

    connections connect() const { return {{source, use::read}, {tile, use::write}}; }
};

/// The same elements in any other layout, by way of LDS. It moves one slice at a time, and has its own barriers between
/// them. `slices` are the last digits of the new layout's values.
struct relayout {
    static constexpr std::string_view name = "relayout";
    coordinate_id tile;
    coordinate_id source;
    coordinate_id ring;
    bounded_vector<layout_digit, 2> slices;
    plan_id stores;
    plan_id loads;
    /// The source has 16 bits and lies as sums do, and each warp stores a block of 16 x 16 at once.
    bool stores_blocks = false;

    connections connect() const { return {{source, use::read}, {ring, use::read_write}, {tile, use::write}}; }
};

/// Copies the registers of a loaded tile as they are, so that they can be loaded again.
struct hand_over {
    static constexpr std::string_view name = "hand_over";
    coordinate_id tile;
    coordinate_id source;

    connections connect() const { return {{source, use::read}, {tile, use::write}}; }
};

/// Its operations run piece by piece together. A tile that it writes and later reads never exists as a whole.
struct fused {
    static constexpr std::string_view name = "fused";
    body_id body;
};

/// The tile's registers are free from here on.
struct release {
    static constexpr std::string_view name = "release";
    coordinate_id tile;
    connections connect() const { return {{tile, use::write}}; }
};

/// Combines the elements of `source` along a dimension, by a binary kind of expression.
struct combination {
    coordinate_id tile;
    coordinate_id source;
    ex::all_kinds::tag combine;
    int dimension = 0;
    /// If not 0, only those in each block of so many places, and `tile` keeps the dimension.
    int block = 0;
    connections connect() const { return {{source, use::read}, {tile, use::write}}; }
};

/// Over the whole dimension.
struct reduction : combination {
    static constexpr std::string_view name = "reduction";
};

/// Over the current tile.
struct reduce_tile : combination {
    static constexpr std::string_view name = "reduce_tile";
};

/// Over a lane's values, and then over the lanes whose numbers differ only in `lane_bits`.
struct fold : combination {
    static constexpr std::string_view name = "fold";
    int lane_bits = 0;
};

/// Each workgroup of a cluster has one value, which all its work-items hold. Afterwards each has them all in its ring,
/// in the order of their ranks, and after them `beyond`.
struct share_in_cluster {
    static constexpr std::string_view name = "share_in_cluster";
    coordinate_id tile;
    coordinate_id ring;
    exact_number beyond;

    connections connect() const { return {{tile, use::read}, {ring, use::write}}; }
};

/// Sets up the arrival barriers of those rings, and tells the cluster so.
struct open_cluster {
    static constexpr std::string_view name = "open_cluster";
};

} // namespace kernelmill::detail::op
