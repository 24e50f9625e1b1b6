// Sums that workgroups share. Addresses are in the workspace.
#pragma once

#include <kernelmill/graph/connections.hpp>
#include <kernelmill/graph/index_plan.hpp>

namespace kernelmill::detail::op {

struct saved_sums {
    coordinate_id tile;
    expr address;
    /// Once indices are computed: where the work-item holds an element that exists, unless all do.
    expr exists;
};
struct save_sums : saved_sums {
    static constexpr std::string_view name = "save_sums";
    connections connect() const { return {{tile, use::read}}; }
};
struct add_sums : saved_sums {
    static constexpr std::string_view name = "add_sums";
    connections connect() const { return {{tile, use::read_write}}; }
};

/// It gets what another workgroup has saved of `like`, and lies as that does.
struct load_sums : saved_sums {
    static constexpr std::string_view name = "load_sums";
    coordinate_id like;

    connections connect() const { return {{tile, use::write}}; }
};

/// Follows a loop that workgroups share, and runs once for each part but one. It starts by loading that part's values.
struct join_parts {
    static constexpr std::string_view name = "join_parts";
    body_id body;
};

/// Adds `value` to a counter, once for the workgroup. If there is a `tile`, it gets the count before, by way of `ring`;
/// then the workgroup sees all that those who counted earlier had stored by then, and later ones see the same of it.
struct count_arrivals {
    static constexpr std::string_view name = "count_arrivals";
    coordinate_id tile;
    coordinate_id ring;
    expr address;
    expr value;
    plan_id plan;
    connections connect() const { return {{ring, use::read_write}, {tile, use::read_write}}; }
};

} // namespace kernelmill::detail::op
