#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/graph/moves.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE tracer::tracer(kernel_graph const& graph, op_list const& traced, bool nested) : graph_(&graph) {
    for (op_id const which : nested ? graph.flatten(traced) : traced) {
        auto const record_reads = [&](expr value) {
            for (coordinate_id const input : value ? graph.pool.coordinates_in(value) : lean_vector<coordinate_id>{}) {
                events_.push_back({which, input, use::read});
            }
        };
        auto const record = [&](coordinate_id to, use how) {
            if (auto const* view = held_if<coord::tensor>(graph.coordinates[to].kind)) {
                ranges::for_each(view->axes, [&](coord::tensor_axis const& axis) { record_reads(axis.start); });
            }
            events_.push_back({which, to, how});
            if (auto const sweep = graph.is<coord::index>(to) ? graph.sweep_of(to) : std::nullopt) {
                events_.push_back({which, graph.dimension(sweep->dimension).tile_index, how});
            }
        };
        auto const connect = [&](auto const& kind) {
            if constexpr (requires { kind.value; }) {
                record_reads(kind.value);
            }
            if constexpr (requires { kind.connect(); }) {
                for (auto const [to, how] : kind.connect()) {
                    if (to) {
                        record(to, how);
                    }
                }
            }
        };
        visit_any(graph.operations[which], connect);
    }
}

KERNELMILL_INLINE lean_vector<trace_event> tracer::look_up(std::uint32_t key, bool by_operation) const {
    event_index& index = by_operation ? by_operation_ : by_coordinate_;
    if (index.empty()) {
        for (trace_event const& event : events_) {
            index.push_back(std::uint64_t{by_operation ? event.by.index : event.of.index} << 32U | index.size());
        }
        ranges::sort_by(index, [](std::uint64_t entry) { return entry; });
    }
    lean_vector<trace_event> found;
    for (auto at = std::lower_bound(index.begin(), index.end(), std::uint64_t{key} << 32U);
         at != index.end() && *at >> 32U == key; ++at) {
        found.push_back(events_[static_cast<std::uint32_t>(*at)]);
    }
    return found;
}

KERNELMILL_INLINE op_list tracer::writers(coordinate_id which) const {
    op_list found;
    for (trace_event const& event : events_of(which)) {
        if (event.writes()) {
            found.push_back(event.by);
        }
    }
    return found;
}

KERNELMILL_INLINE op_list tracer::readers(coordinate_id which) const {
    op_list found;
    for (trace_event const& event : events_of(which)) {
        if (event.reads()) {
            found.push_back(event.by);
        }
    }
    return found;
}

KERNELMILL_INLINE id_set<op_id> tracer::dependencies(coordinate_id tile) const {
    id_set<op_id> found;
    for (op_list waiting = writers(tile); !waiting.empty();) {
        op_id const next = waiting.back();
        waiting.pop_back();
        if (found.contains(next)) {
            continue;
        }
        found.insert(next);
        for (trace_event const& event : events_by(next)) {
            if (event.reads() && graph_->is<coord::tile>(event.of)) {
                append(waiting, writers(event.of));
            }
        }
    }
    return found;
}

KERNELMILL_INLINE coordinate_parts parts_of(kernel_graph const& graph, coordinate_id which) {
    coordinate_node const& node = graph.coordinates[which];
    coordinate_parts parts;
    if (node.given_by) {
        parts = visit_any<coordinate_parts>(
            graph.transforms[node.given_by],
            overloaded{
                [](transform::split const& edge) {
                    return coordinate_parts{{edge.whole}, {edge.sizes.begin(), edge.sizes.end()}};
                },
                [](transform::join const& edge) {
                    return coordinate_parts{{edge.parts.begin(), edge.parts.end()},
                                            {edge.strides.begin(), edge.strides.end()}};
                },
                [](transform::placement const& edge) {
                    coordinate_parts given{{edge.places.begin(), edge.places.end()}, {}};
                    detail::erase(given.coordinates, coordinate_id{});
                    return given;
                },
                [](transform::chiplet_remap const& edge) { return coordinate_parts{{edge.whole}, {edge.count}}; },
                [](transform::reversal const& edge) { return coordinate_parts{{edge.whole}, {edge.count}}; },
                [](transform::bands const& edge) { return coordinate_parts{{edge.whole}, {edge.rows, edge.columns}}; },
            });
    }
    auto const add_number = [&](expr number) {
        if (number) {
            parts.numbers.push_back(number);
            ranges::copy(graph.pool.coordinates_in(number), std::back_inserter(parts.coordinates));
        }
    };
    visit_any(node.kind, overloaded{
                             [&](coord::index const&) {
                                 for (tile_sweep const& sweep : graph.sweeps) {
                                     if (!node.given_by && graph.dimension(sweep.dimension).tile_index == which) {
                                         ranges::for_each(std::array{sweep.tile, sweep.first_place, sweep.end_place},
                                                          add_number);
                                     }
                                 }
                             },
                             [&](coord::dimension const& kind) { parts.numbers.push_back(kind.extent); },
                             [&](coord::tensor const& kind) {
                                 parts.coordinates.push_back(kind.offset);
                                 for (coord::tensor_axis const& axis : kind.axes) {
                                     add_number(axis.start);
                                     add_number(axis.start ? axis.extent : expr{});
                                 }
                             },
                             [&](coord::window const& kind) { parts.coordinates.push_back(kind.tensor); },
                             [&](coord::ring const& kind) {
                                 parts = {graph.pool.coordinates_in(kind.sequence), {kind.sequence}};
                                 parts.coordinates.push_back(kind.offset);
                             },
                             [&](coord::tile const& kind) {
                                 ranges::copy_if(kind.origin, std::back_inserter(parts.coordinates),
                                                 [](coordinate_id origin) { return static_cast<bool>(origin); });
                             },
                         });
    return parts;
}

KERNELMILL_INLINE id_set<coordinate_id> sources_of(kernel_graph const& graph, lean_vector<coordinate_id> roots) {
    id_set<coordinate_id> found;
    while (!roots.empty()) {
        coordinate_id const next = roots.back();
        roots.pop_back();
        if (!found.contains(next)) {
            found.insert(next);
            ranges::copy(parts_of(graph, next).coordinates, std::back_inserter(roots));
        }
    }
    return found;
}

KERNELMILL_INLINE bounded_vector<expr, 2> expressions_of(operation const& held) {
    using expressions = bounded_vector<expr, 2>;
    return visit_any<expressions>(held, []<class Kind>(Kind const& kind) -> expressions {
        if constexpr (std::same_as<Kind, op::for_loop>) {
            return {kind.first, kind.end};
        } else if constexpr (op::slot_steps::has<Kind>) {
            return kind.when ? expressions{kind.sequence, kind.when} : expressions{kind.sequence};
        } else if constexpr (std::same_as<Kind, op::lds_store>) {
            return kind.unless ? expressions{kind.unless} : expressions{};
        } else if constexpr (requires { kind.value; }) {
            return {kind.value};
        } else {
            return {};
        }
    });
}

KERNELMILL_INLINE lean_vector<coordinate_id> indices_of(kernel_graph const& graph, op_id which) {
    lean_vector<coordinate_id> found;
    for (expr const value : expressions_of(graph.operations[which])) {
        ranges::copy(graph.pool.coordinates_in(value), std::back_inserter(found));
    }
    tracer const trace(graph, {which}, false);
    for (trace_event const& event : trace.events()) {
        if (!graph.is<coord::index>(event.of)) {
            found.push_back(event.of);
        }
    }
    erase_if(found, [&](coordinate_id other) { return graph.is<coord::tile>(other); });
    // What is stored, picked or masked is compared with the extents.
    move_view const move = view_move(graph.operations[which]);
    dimension_set compared = visit_any<dimension_set>(graph.operations[which], [&]<class Kind>(Kind const& kind) {
        if constexpr (requires { kind.masked; }) {
            return kind.masked;
        } else {
            return std::same_as<Kind, op::store> ? graph.at<coord::tile>(move.tile).dimensions : 0;
        }
    });
    for (pick const axis : move.picks) {
        compared |= only(axis.dimension);
    }
    for (int const number : members(compared)) {
        found.push_back(graph.dimensions.at(number));
    }
    return found;
}

} // namespace kernelmill::detail
