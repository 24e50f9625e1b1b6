// Moves to and from LDS, and what orders them.
#pragma once

#include <kernelmill/graph/connections.hpp>
#include <kernelmill/graph/index_plan.hpp>

namespace kernelmill::detail::op {

/// All that puts one tile into a ring or, without one, loads scales for the lanes that will use them. With a ring it is
/// always independent.
struct fill {
    static constexpr std::string_view name = "fill";
    coordinate_id ring;
    body_id body;
    /// It needs nothing that the kernel computes or stores, so it can run early, or on other waves.
    bool independent = false;
};

struct lds_store {
    static constexpr std::string_view name = "lds_store";
    coordinate_id tile;
    coordinate_id ring;
    pick_list picks;
    /// Past the extent of these dimensions, nothing is stored.
    dimension_set masked = 0;
    /// It stores only there instead, and where `unless`, if there is one, is false.
    bool outside = false;
    expr unless;
    plan_id plan;

    connections connect() const { return after_picks(picks, {{tile, use::read}, {ring, use::write}}); }
};

struct lds_load {
    static constexpr std::string_view name = "lds_load";
    coordinate_id tile;
    coordinate_id ring;
    pick_list picks;
    /// The tile is an operand of matrix instructions: the part of the ring's that starts `first` elements along
    /// `dimension`.
    bool fragment = false;
    int dimension = 0;
    int first = 0;
    plan_id plan;
    /// If not 0, each place along `dimension` gets the element of the one that differs from it in this bit.
    int flipped = 0;

    connections connect() const { return after_picks(picks, {{ring, use::read}, {tile, use::write}}); }
};

/// Starts to copy a tensor's tile to a ring. The slot is committed when it has arrived.
struct copy {
    coordinate_id tensor;
    coordinate_id ring;
    coordinate_id window;
    plan_id plan;
    /// Where copies are awaited by their count: a barrier awaits it, and otherwise it is awaited at once.
    bool runs_ahead = false;

    connections connect() const { return {{tensor, use::read}, {window, use::read}, {ring, use::write}}; }
};

struct tensor_copy : copy {
    static constexpr std::string_view name = "tensor_copy";
};

/// By loads that go straight to LDS.
struct direct_copy : copy {
    static constexpr std::string_view name = "direct_copy";
};

/// Starts to gather rows to a ring, each lane the pieces that it would hold of `tile`, which itself gets nothing. The
/// slot is committed when they have arrived. Past the extent of `masked`, they are zero.
struct gather_copy {
    static constexpr std::string_view name = "gather_copy";
    coordinate_id tile;
    coordinate_id tensor;
    coordinate_id ring;
    pick_list picks;
    dimension_set masked = 0;
    plan_id loads;
    plan_id stores;
    /// As for a `copy`.
    bool runs_ahead = false;

    connections connect() const { return after_picks(picks, {{tensor, use::read}, {ring, use::write}}); }
};

/// Asks the last cache for what a load of `tile`, which itself gets nothing, would read.
struct cache_prefetch {
    static constexpr std::string_view name = "cache_prefetch";
    coordinate_id tile;
    coordinate_id tensor;
    plan_id plan;

    connections connect() const { return {{tensor, use::read}}; }
};

/// A step in the life of the slot that holds tile number `sequence`. It is skipped unless `when`, if given, is true.
struct slot_step {
    coordinate_id ring;
    expr sequence;
    expr when;
};

// clang-format off
struct acquire_slot : slot_step { static constexpr std::string_view name = "acquire_slot"; }; // waits until it is empty
struct commit_slot  : slot_step { static constexpr std::string_view name = "commit_slot"; };  // says that it is full
struct await_slot   : slot_step { static constexpr std::string_view name = "await_slot"; };   // waits until it is full
struct release_slot : slot_step { static constexpr std::string_view name = "release_slot"; }; // says that it is empty
// clang-format on

/// Sets up the arrival barriers of every ring.
struct open_rings {
    static constexpr std::string_view name = "open_rings";
};

/// Two barriers may enclose a loop's vector work, so that half of the waves can do that while the others multiply.
enum class matrix_turn : std::uint8_t { none, ends, starts };

/// Every wave's earlier LDS accesses are done before any wave's later ones start. Producers take no part.
struct barrier {
    static constexpr std::string_view name = "barrier";
    /// And their global accesses.
    bool global = false;
    matrix_turn turn = matrix_turn::none;
    /// Where copies are awaited by their count: first, all of a wave's but the latest so many have landed.
    std::optional<int> copies_left = {};
};

/// Points a window at its tensor's current tile.
struct open_window {
    static constexpr std::string_view name = "open_window";
    coordinate_id window;
    plan_id plan;
    connections connect() const { return {{window, use::write}}; }
};

/// Moves it so many tiles along `dimension`.
struct advance_window {
    static constexpr std::string_view name = "advance_window";
    coordinate_id window;
    int dimension = 0;
    int tiles = 1;
    plan_id plan;
    connections connect() const { return {{window, use::read_write}}; }
};

} // namespace kernelmill::detail::op
