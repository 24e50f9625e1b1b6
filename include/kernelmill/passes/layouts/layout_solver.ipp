#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/graph/moves.hpp>
#include <kernelmill/passes/layouts/layout_solver.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>

namespace kernelmill::detail {

KERNELMILL_INLINE layout_solver::layout_solver(kernel_graph& data)
    : data_(data), parents_(data.coordinates.size()), groups_(data.coordinates.size()) {
    find_links(data.root, {});
    for (layout_link const& next : links_) {
        groups_[leader_of(next.narrow)].neighbours.push_back(leader_of(next.wide));
        groups_[leader_of(next.wide)].neighbours.push_back(leader_of(next.narrow));
    }
    lean_vector<coordinate_id> leaders;
    lean_vector<bool> seen(data.coordinates.size());
    tracer const trace(data);
    for (trace_event const& event : trace.events()) {
        if (!data.is<coord::tile>(event.of)) {
            continue;
        }
        group& joined = groups_[leader_of(event.of)];
        if (joined.tiles.empty()) {
            leaders.push_back(leader_of(event.of));
        }
        if (!seen[event.of.index]) {
            seen[event.of.index] = true;
            joined.tiles.push_back(event.of);
            joined.longest_run =
                std::max(joined.longest_run, widest_access_bytes / bytes_of(data.at<coord::tile>(event.of).type));
        }
        if (view_move(data.operations[event.by]).tile == event.of) {
            note_wishes(event.by, joined);
        }
    }
    for (coordinate_id const leader : leaders) {
        auto const& tiles = groups_[leader].tiles;
        auto const fixed = ranges::find_if(tiles, [&](coordinate_id tile) { return is_laid_out(tile); });
        if (fixed != tiles.end()) {
            settle(leader, lane_layout(data.at<coord::tile>(*fixed).layout));
        }
    }
    // What is fixed leads, then what belongs to work-items, then what has the most dimensions.
    ranges::sort_by(leaders, [&](coordinate_id leader) {
        dimension_set const spanned = dimensions_of(leader);
        std::uint64_t const turn = (groups_[leader].model ? 0 : 128) + ((spanned & data_.per_work_item) == 0 ? 64 : 0) +
                                   std::popcount(~spanned);
        return turn << 32U | leader.index;
    });
    for (coordinate_id const leader : leaders) {
        if (!groups_[leader].model) {
            settle(leader, first_layout(leader));
        }
        spread_from(leader);
    }
}

KERNELMILL_INLINE coordinate_id layout_solver::leader_of(coordinate_id tile) {
    coordinate_id leader = tile;
    while (parents_[leader]) {
        leader = parents_[leader];
    }
    while (tile != leader) {
        tile = std::exchange(parents_[tile], leader);
    }
    return leader;
}

KERNELMILL_INLINE void layout_solver::unite(coordinate_id one, coordinate_id other) {
    if (dimensions_of(one) == dimensions_of(other) && leader_of(one) != leader_of(other)) {
        auto const [first, second] = std::minmax({leader_of(one), leader_of(other)});
        parents_[second] = first;
    }
}

KERNELMILL_INLINE void layout_solver::link(coordinate_id narrow, coordinate_id wide, op_id by, bool divergent) {
    if (narrow != wide && dimensions_of(narrow) != 0) {
        links_.push_back({narrow, wide, by, divergent});
        unite(narrow, wide);
    }
}

/// Where a lane holds the same elements in two moves of one tensor, they need no barrier between them. So may two
/// stores be whose tensors can share memory with inputs.
KERNELMILL_INLINE void layout_solver::find_links(body_id body, coordinate_id condition) {
    bool const divergent = static_cast<bool>(condition);
    for (op_id const which : data_.bodies[body]) {
        move_view const move = view_move(data_.operations[which]);
        coordinate_id tile = move.tile;
        if (auto const* assign = data_.get_if<op::assign>(which)) {
            tile = assign->tile;
            for (coordinate_id const input : data_.tiles_in(assign->value)) {
                link(input, tile, which, divergent);
            }
        } else if (auto const* reduce = data_.get_if<op::reduce_tile>(which)) {
            link(reduce->tile, reduce->source, which, divergent);
        } else if (auto const* meeting = data_.get_if<op::partner>(which)) {
            unite(meeting->source, meeting->tile);
        } else if (auto const* saved = data_.get_if<op::load_sums>(which)) {
            unite(saved->tile, saved->like);
            if (is_laid_out(saved->like)) {
                data_.lay_out(saved->tile, lane_layout(data_.at<coord::tile>(saved->like).layout));
            }
        } else if (data_.get_if<op::load>(which) != nullptr && !divergent) {
            undiverged_loads_.push_back(which);
        }
        for (pick const axis : move.picks) {
            link(axis.places, tile, which, divergent);
        }
        if (tile && divergent && (dimensions_of(condition) & ~dimensions_of(tile)) == 0) {
            link(condition, tile, which, true);
        }
        auto const* tensor = move.memory ? held_if<coord::tensor>(data_.coordinates[move.memory].kind) : nullptr;
        bool const pairs = tensor != nullptr && !tensor->aliases.ordered
                               ? move.stores
                               : move.memory && move.picks.empty() && (tensor != nullptr || divergent);
        if (pairs) {
            coordinate_id& first = parents_[tensor != nullptr ? data_.tensors[tensor->aliases.group] : move.memory];
            first = first ? first : tile;
            unite(first, tile);
        }
        if (body_id const nested = data_.body_of(which)) {
            find_links(nested, data_.divergence_of(which) != 0 ? data_.condition_of(which) : condition);
        }
    }
}

KERNELMILL_INLINE void layout_solver::note_wishes(op_id which, group& wishing) const {
    move_view const move = view_move(data_.operations[which]);
    if (memory_grain const grain = grain_of(data_, move.memory); grain.is_packed()) {
        wishing.longest_run = std::max(wishing.longest_run, grain.chunk_elements());
        if (move.stores) {
            wishing.packed = inner_of(data_, move.memory);
            wishing.unit = std::max(wishing.unit, grain.unit());
        }
    }
    if (data_.is<coord::ring>(move.memory)) {
        wishing.ring_inner = data_.at<coord::ring>(move.memory).inner;
        wishing.feeds_matrix_unit = data_.at<coord::ring>(move.memory).row_bytes != 0;
        if (auto const& ring = data_.at<coord::ring>(move.memory); ring.row_bytes == 128) {
            wishing.ring_outer = ring.outer;
        }
        wishing.work_items = move.stores ? data_.at<coord::ring>(move.memory).filling_waves * data_.gpu->wave_size : 0;
        return;
    }
    auto const& axes = data_.at<coord::tensor>(move.memory).dimensions;
    wishing.is_gathered = wishing.is_gathered || !move.picks.empty();
    // A tensor in blocks has few elements, so any other leads.
    bool const leads = wishing.order.empty() || data_.at<coord::tensor>(move.memory).grain.block == 1;
    if (leads && std::pair{axes.size(), move.stores} > std::pair{wishing.order.size(), wishing.stored}) {
        wishing.order.assign(backwards_iterator<int const>{axes.end()}, backwards_iterator<int const>{axes.begin()});
        wishing.stored = move.stores && data_.at<coord::tensor>(move.memory).grain.block == 1;
        wishing.unaligned = !data_.at<coord::tensor>(move.memory).lies.aligned;
    }
}

KERNELMILL_INLINE layout_request layout_solver::request_for(group const& wishing, dimension_set spanned) const {
    layout_request wanted{
        .work_items = wishing.work_items != 0 ? wishing.work_items : data_.work_items(),
        .widest = wishing.unaligned && wishing.ring_inner == layout_digit::replicated ? 1 : wishing.longest_run,
        .crossing = wishing.ring_inner,
        .packed = wishing.packed,
        .unit = wishing.unit};
    lean_vector<int> const all = members(spanned);
    for (lean_vector<int> const& choices :
         {wishing.order, {wishing.ring_inner}, lean_vector<int>(all.rbegin(), all.rend())}) {
        for (int const number : choices) {
            if (number != layout_digit::replicated && (spanned & only(number)) != 0) {
                wanted.extents.emplace_back(number, data_.dimension(number).tile);
                spanned &= ~only(number);
            }
        }
    }
    return wanted;
}

/// Where lanes turn a tile on its way to LDS, four take 64 bytes of a row of the tensor, and the next ones 32 bytes of
/// each row of the ring. Those that store together then meet in fewer banks, or in none.
inline lane_layout with_short_rows(lane_layout layout, int crossing, int chunk) {
    if (layout.lanes.size() < 2 || layout.lanes[1].axis != crossing || layout.lanes[0].size % 4 != 0) {
        return layout;
    }
    layout_digit const along = layout.lanes[0];
    layout_digit const across = layout.lanes[1];
    int const near = std::gcd(across.size, std::clamp(2 * chunk / across.stride, 1, 8));
    layout_digits lanes{{4, along.axis, along.stride},
                        {near, crossing, across.stride},
                        {along.size / 4, along.axis, 4 * along.stride},
                        {across.size / near, crossing, near * across.stride}};
    std::copy(layout.lanes.begin() + 2, layout.lanes.end(), std::back_inserter(lanes));
    return {lanes, layout.values};
}

KERNELMILL_INLINE lane_layout layout_solver::first_layout(coordinate_id leader) {
    layout_request const wanted = request_for(groups_[leader], dimensions_of(leader) & ~data_.per_work_item);
    if (group const& wishing = groups_[leader]; wishing.is_gathered && wishing.ring_outer != layout_digit::replicated &&
                                                wanted.extents.front().first == wishing.ring_inner) {
        // A lane takes neighbouring rows, which often share a page, and so most of the work on their addresses.
        layout_request in_runs = wanted;
        in_runs.crossing = wishing.ring_outer;
        return layout_for_memory(in_runs);
    }
    if ((dimensions_of(leader) & data_.per_work_item) == 0) {
        lane_layout const layout = layout_for_memory(wanted);
        return groups_[leader].feeds_matrix_unit ? with_short_rows(layout, wanted.crossing, wanted.widest) : layout;
    }
    return extend_layout({{{wanted.work_items, std::countr_zero(data_.per_work_item), 1}}, {}}, wanted);
}

KERNELMILL_INLINE void layout_solver::settle(coordinate_id leader, lane_layout const& layout) {
    // An operand on its way to LDS never exists as a whole.
    if (int const values = count_of(layout.values); values > most_lane_elements && !groups_[leader].feeds_matrix_unit) {
        throw tile_too_large(
            formatted("a tile does not fit: a work-item would hold {} of its elements, and the limit is "
                      "{}; use smaller tiles or more waves",
                      values, most_lane_elements));
    }
    group& settled = groups_[leader];
    for (coordinate_id const tile : settled.tiles) {
        if (!is_laid_out(tile)) {
            data_.lay_out(tile, layout);
        }
        if (!settled.model && data_.at<coord::tile>(tile).layout == layout) {
            settled.model = tile;
        }
    }
}

/// A projection always agrees with what it comes from, so all of those are made before any layout is extended.
KERNELMILL_INLINE void layout_solver::spread_from(coordinate_id leader) {
    lean_vector<std::pair<coordinate_id, coordinate_id>> narrowing;
    lean_vector<std::pair<coordinate_id, coordinate_id>> widening;
    auto const reach = [&](coordinate_id from) {
        for (coordinate_id const to : std::exchange(groups_[from].neighbours, {})) {
            ((dimensions_of(to) & ~dimensions_of(from)) == 0 ? narrowing : widening).emplace_back(from, to);
        }
    };
    for (reach(leader); !narrowing.empty() || !widening.empty();) {
        auto& waiting = narrowing.empty() ? widening : narrowing;
        auto const [from, to] = waiting.back();
        waiting.pop_back();
        if (groups_[to].model) {
            continue;
        }
        lane_layout const layout = data_.at<coord::tile>(groups_[from].model).layout;
        dimension_set const added = dimensions_of(to) & ~dimensions_of(from);
        settle(to, added == 0                           ? project_layout(layout, dimensions_of(to))
                   : (added & data_.per_work_item) != 0 ? first_layout(to)
                                                        : extend_layout(layout, request_for(groups_[to], added)));
        reach(to);
    }
}

KERNELMILL_INLINE op_list layout_solver::free_loads() {
    op_list found = undiverged_loads_;
    erase_if(found, [&](op_id load) {
        return groups_[leader_of(data_.get_if<op::load>(load)->tile)].ring_inner != layout_digit::replicated;
    });
    return found;
}

} // namespace kernelmill::detail
