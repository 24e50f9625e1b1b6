#include <kernelmill/graph/tracer.hpp>
#include <kernelmill/passes/assign_layouts.hpp>

#include <algorithm>
#include <numeric>

namespace kernelmill::detail {

/// Tiles that must agree on their layout, and what the moves among them would like.
struct layout_group {
    std::vector<coordinate_id> tiles;
    dimension_set dimensions = 0;
    int narrowest_bytes = widest_access_bytes;
    int work_items = 0;
    /// Innermost first: those of the first tensor that has the most; of a stored one, if there is a choice.
    std::vector<int> order;
    bool stored = false;
    /// The inner dimension of a ring that it is stored to.
    int ring_inner = layout_digit::replicated;
};

/// Neighbouring lanes take neighbouring runs of the innermost dimension, each as long as the widest access. Where LDS
/// wants the other order, a lane takes a run of that dimension too, and transposes its block in registers.
inline lane_layout layout_for_memory(kernel_graph const& data, layout_group const& group) {
    std::vector<int> order = group.order;
    for (int const number : members(group.dimensions)) {
        if (std::ranges::count(order, number) == 0) {
            order.push_back(number);
        }
    }
    std::erase_if(order, [&](int number) { return data.dimension(number).tile == 1; });
    int elements = 1;
    for (int const number : order) {
        elements *= data.dimension(number).tile;
    }
    int const widest = widest_access_bytes / group.narrowest_bytes;
    int lanes_left = group.work_items;
    lane_layout layout;
    layout_digits repeats;
    for (int const number : order) {
        int const extent = data.dimension(number).tile;
        // A run takes only what the lanes can spare.
        int const spare = elements / std::gcd(elements, lanes_left);
        int const run =
            number == order.front() || number == group.ring_inner ? std::gcd(std::gcd(extent, widest), spare) : 1;
        int const lanes = std::gcd(extent / run, lanes_left);
        layout.values.push_back({run, number, 1});
        layout.lanes.push_back({lanes, number, run});
        repeats.push_back({extent / run / lanes, number, run * lanes});
        lanes_left /= lanes;
        elements /= run * lanes * repeats.back().size;
    }
    layout_digits values;
    for (layout_digits const& digits : {layout.values, repeats}) {
        std::ranges::copy_if(digits, std::back_inserter(values), [](layout_digit digit) { return digit.size > 1; });
    }
    layout.values = values;
    layout.lanes.push_back({lanes_left});
    return layout;
}

/// The layout of a tile that is broadcast along the dimensions that it lacks.
inline lane_layout project_layout(lane_layout const& whole, dimension_set kept) {
    auto const keeps = [kept](layout_digit digit) {
        return digit.axis != layout_digit::replicated && (kept & only(digit.axis)) != 0;
    };
    lane_layout part;
    for (layout_digit const digit : whole.lanes) {
        part.lanes.push_back(keeps(digit) ? digit : layout_digit{digit.size});
    }
    std::ranges::copy_if(whole.values, std::back_inserter(part.values), keeps);
    return part;
}

/// All stores join one group too: one may overwrite what the other reads, so a lane must own the
/// same elements in both.
inline std::vector<std::uint32_t> find_layout_leaders(kernel_graph const& data, tracer const& trace) {
    std::vector<std::uint32_t> leaders(data.coordinates.size());
    std::iota(leaders.begin(), leaders.end(), 0U);
    coordinate_id first_stored;
    for (trace_event const& event : trace.events()) {
        if (!data.is<coord::tile>(event.of)) {
            continue;
        }
        coordinate_id other = event.of;
        if (auto const* assign = data.get_if<op::assign>(event.by)) {
            other = assign->tile;
        } else if (auto const* reduce = data.get_if<op::reduce_tile>(event.by)) {
            other = reduce->tile;
        } else if (data.get_if<op::store>(event.by) != nullptr) {
            other = first_stored = first_stored ? first_stored : event.of;
        }
        std::ranges::replace(leaders, std::uint32_t{leaders[event.of.index]}, std::uint32_t{leaders[other.index]});
    }
    return leaders;
}

inline void note_layout_wishes(kernel_graph const& data, op_id which, layout_group& group) {
    auto const follow = [&](coordinate_id tensor, bool stores) {
        auto const& axes = data.at<coord::tensor>(tensor).dimensions;
        if (std::pair{axes.size(), stores} > std::pair{group.order.size(), group.stored}) {
            group.order.assign(std::reverse_iterator(axes.end()), std::reverse_iterator(axes.begin()));
            group.stored = stores;
        }
    };
    if (auto const* load = data.get_if<op::load>(which)) {
        follow(load->tensor, false);
    } else if (auto const* store = data.get_if<op::store>(which)) {
        follow(store->tensor, true);
    } else if (auto const* staged = data.get_if<op::lds_store>(which)) {
        auto const& ring = data.at<coord::ring>(staged->ring);
        group.ring_inner = ring.inner;
        group.work_items = ring.filling_waves * data.gpu->wave_size;
    }
}

KERNELMILL_INLINE void assign_layouts::run(kernel_graph& data) {
    tracer const trace(data);
    std::vector<std::uint32_t> const leaders = find_layout_leaders(data, trace);
    std::vector<layout_group> groups(leaders.size(), {.work_items = data.cut.wave_count() * data.gpu->wave_size});
    for (trace_event const& event : trace.events()) {
        if (data.is<coord::tile>(event.of)) {
            auto const& tile = data.at<coord::tile>(event.of);
            layout_group& group = groups[leaders[event.of.index]];
            if (std::ranges::count(group.tiles, event.of) == 0) {
                group.tiles.push_back(event.of);
            }
            group.dimensions |= tile.dimensions;
            group.narrowest_bytes = std::min(group.narrowest_bytes, bytes_of(tile.type));
            note_layout_wishes(data, event.by, group);
        }
    }
    for (layout_group const& group : groups) {
        if (group.tiles.empty()) {
            continue;
        }
        auto const is_fixed = [&](coordinate_id tile) { return !data.at<coord::tile>(tile).layout.lanes.empty(); };
        auto const fixed = std::ranges::find_if(group.tiles, is_fixed);
        lane_layout const shared =
            fixed == group.tiles.end() ? layout_for_memory(data, group) : data.at<coord::tile>(*fixed).layout;
        for (coordinate_id const tile : group.tiles) {
            if (!is_fixed(tile)) {
                data.lay_out(tile, project_layout(shared, data.at<coord::tile>(tile).dimensions));
            } else if (data.at<coord::tile>(tile).layout != shared) {
                fail("element-wise work joins the sums of two multiplies whose tiles lie differently in the lanes");
            }
        }
    }
}

} // namespace kernelmill::detail
