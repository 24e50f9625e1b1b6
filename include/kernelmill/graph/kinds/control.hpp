// Loops, branches, and what binds an index for a body.
#pragma once

#include <kernelmill/graph/connections.hpp>
#include <kernelmill/graph/index_plan.hpp>

namespace kernelmill::detail::op {

/// `first` is not above `end`.
struct for_loop {
    static constexpr std::string_view name = "for_loop";
    coordinate_id counter;
    expr first;
    expr end;
    int step = 1;
    body_id body;
    /// A request to unroll, and whether the count of trips is known to be a multiple of it.
    int unroll = 1;
    bool even = false;
    /// Another loop with the same body follows, and does at least the next trip.
    bool continued = false;
    /// Every place exists in the tiles that its counter chooses.
    bool interior = false;
    connections connect() const { return {{counter, use::write}}; }
};

struct set_coordinate {
    static constexpr std::string_view name = "set_coordinate";
    coordinate_id coordinate;
    expr value;
    body_id body;
    /// As in a loop.
    bool interior = false;
    connections connect() const { return {{coordinate, use::write}}; }
};

/// Binds an index to a u32 that is computed once, from tiles that have no dimension.
struct let {
    static constexpr std::string_view name = "let";
    coordinate_id index;
    expr value;
    body_id body;

    connections connect() const { return {{index, use::write}}; }
};

/// Binds an index to what the tile `count` holds, and adds to that, modulo `period`. It numbers the tiles of rings from
/// one run of a body to the next.
struct carry_count {
    static constexpr std::string_view name = "carry_count";
    coordinate_id index;
    coordinate_id count;
    expr value;
    int period = 1;
    body_id body;

    connections connect() const { return {{count, use::read_write}, {index, use::write}}; }
};

/// Its body does nothing in a tile all of whose places exist and, if there is one, meet `condition`.
struct edge_only {
    static constexpr std::string_view name = "edge_only";
    expr condition;
    body_id body;
};

/// A condition is a tile of u32. If it has dimensions, the body runs for each of a lane's values in turn, on the
/// elements at that place, and lanes differ.
struct conditional {
    static constexpr std::string_view name = "conditional";
    /// What an element of a condition holds, unless it is past the extent, and zero.
    static constexpr std::uint32_t holds = 1;
    static constexpr std::uint32_t fails = 2;

    coordinate_id condition;
    std::uint32_t when = holds;
    body_id body;

    connections connect() const { return {{condition, use::read}}; }
};

/// A do-while. Its body computes the condition, and ends with `repeat_if`.
struct repeat {
    static constexpr std::string_view name = "repeat";
    coordinate_id condition;
    body_id body;
};

struct repeat_if {
    static constexpr std::string_view name = "repeat_if";
    coordinate_id condition;

    connections connect() const { return {{condition, use::read}}; }
};

/// Stops the kernel where the condition fails.
struct check {
    static constexpr std::string_view name = "check";
    coordinate_id condition;
    /// It points into the definition.
    std::string_view title;
    /// As in `print`.
    int site = 0;
    plan_id places;

    connections connect() const { return {{condition, use::read}}; }
};

/// Writes a message for each element that exists.
struct print {
    static constexpr std::string_view name = "print";
    coordinate_id tile;
    /// Among the graph's `message_sites`.
    int site = 0;
    /// For each of a lane's values, a piece whose guard says whether the lane prints it, and then one for each index.
    plan_id places;

    connections connect() const { return {{tile, use::read}}; }
};

/// The scheduler keeps it whole and in order.
struct block {
    static constexpr std::string_view name = "block";
    body_id body;
};

/// The scheduler moves nothing across it.
struct no_op {
    static constexpr std::string_view name = "no_op";
};

struct wait_all {
    static constexpr std::string_view name = "wait_all";
};

/// Only these waves run the body.
struct wave_region {
    static constexpr std::string_view name = "wave_region";
    int first_wave = 0;
    int waves = 0;
    body_id body;
    /// If not 0, the registers that each of their work-items has from here on, in place of an equal share.
    int registers = 0;
};

} // namespace kernelmill::detail::op
