#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/passes/lowering/folds.hpp>
#include <kernelmill/passes/lowering/lower_reductions.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>

namespace kernelmill::detail {

inline op::assign masked_source(kernel_graph& data, op::combination const& whole) {
    return masked_operand(data, data.value_of(whole.source), data.at<coord::tile>(whole.source).dimensions,
                          whole.dimension, whole.combine);
}

/// Loops over a row that need nothing of each other make one round, and go the same way, so that they can be fused.
/// Every second round goes backwards, and so starts with the tiles that are likeliest still in the cache.
class row_looper {
public:
    explicit row_looper(kernel_graph& data) : data_(data) {}

    /// `result` is the tile that will hold what the loop gathers, if any.
    op_id add_loop(op_list body, coordinate_id result = {}) {
        tracer const trace(data_, body);
        if (ranges::any_of(results_, [&](coordinate_id tile) { return !trace.readers(tile).empty(); })) {
            results_.clear();
            countdown_ = countdown_ ? coordinate_id{} : add_countdown();
        }
        results_.push_back(result);
        if (!countdown_) {
            return data_.add_tile_loop(data_.tiling.reduced, std::move(body));
        }
        return data_.add(op::for_loop{countdown_, data_.number(0), data_.tile_count(data_.tiling.reduced), 1,
                                      data_.add_body(std::move(body))});
    }

private:
    coordinate_id add_countdown() {
        int const along = data_.tiling.reduced;
        coordinate_id const counter = data_.add_counter(most_extent / data_.dimension(along).tile);
        formula const last = data_.tile_count(along) - 1;
        data_.sweeps.push_back({counter, along, last - data_.value_of(counter), last, -1});
        return counter;
    }

    kernel_graph& data_;
    /// Of this round: its results, and its counter if it goes backwards.
    lean_vector<coordinate_id> results_;
    coordinate_id countdown_;
};

/// Over this workgroup's share of the tiles.
inline op_id add_share_loop(kernel_graph& data, op_list body) {
    coord::dimension const parts = data.dimension(data.tiling.parts);
    formula const tiles = data.tile_count(data.tiling.reduced);
    formula const share = (tiles + (data.of(parts.extent) - 1)) / data.of(parts.extent);
    formula const first = data.value_of(parts.tile_index) * share;
    return data.add(op::for_loop{data.dimension(data.tiling.reduced).counter, first.apply(ex::minimum{}, tiles),
                                 (first + share).apply(ex::minimum{}, tiles), 1, data.add_body(std::move(body))});
}

/// Each reduction follows just the operations that compute its operand, as `read_definition` leaves them.
inline op_list reduce_in_loops(kernel_graph& data) {
    op_list lowered;
    op_list pending;
    row_looper rows(data);
    bool const stored_along_it = data.source->stores.at(0).spanned.contains(data.tiling.reduced);
    for (op_id const which : op_list(data.bodies[data.root])) {
        if (data.get_if<op::reduction>(which) == nullptr) {
            pending.push_back(which);
            if (auto const* store = data.get_if<op::store>(which);
                store != nullptr && stored_along_it &&
                (data.at<coord::tile>(store->tile).dimensions & only(data.tiling.reduced)) == 0) {
                append(lowered, std::exchange(pending, {}));
            }
            continue;
        }
        op::combination const whole = *data.get_if<op::reduction>(which);
        op::assign const masked = masked_source(data, whole);
        element_type const type = data.at<coord::tile>(masked.tile).type;
        coordinate_id const partial = data.add_tile(type, data.at<coord::tile>(masked.tile).dimensions);
        pending.push_back(data.add(masked));
        pending.push_back(
            data.add(op::assign{partial, combined(whole.combine, data.value_of(partial), data.value_of(masked.tile))}));
        lowered.push_back(data.add(op::assign{partial, data.pool.constant(type, masked.beyond.as(type))}));
        lowered.push_back(data.tiling.parts >= 0 ? add_share_loop(data, pending) : rows.add_loop(pending, whole.tile));
        pending.clear();
        lowered.push_back(data.add(op::reduce_tile{{whole.tile, partial, whole.combine, whole.dimension}}));
    }

    append(lowered, stored_along_it ? op_list{rows.add_loop(pending)} : pending);
    return lowered;
}

/// With whole rows in one tile, or in those of a cluster, a tensor is loaded once, and what one assignment computed the
/// later ones read.
class row_reducer {
public:
    explicit row_reducer(kernel_graph& data) : data_(data) {}

    op_list lower() && {
        if (!data_.tiling.shares_rows()) {
            data_.add_transform(transform::join{data_.dimension(data_.tiling.reduced).tile_index});
        }
        for (op_id const which : op_list(data_.bodies[data_.root])) {
            if (auto const* load = data_.get_if<op::load>(which)) {
                add_load(*load);
            } else if (auto const* assign = data_.get_if<op::assign>(which)) {
                add_assignment(*assign);
            } else if (auto const* reduction = data_.get_if<op::reduction>(which)) {
                add_reduction(*reduction);
            } else if (auto const* store = data_.get_if<op::store>(which)) {
                add_store(*store);
            } else {
                lowered_.push_back(which);
            }
        }
        return std::move(lowered_);
    }

private:
    coordinate_id current(coordinate_id tile) { return replacement_[tile] ? replacement_[tile] : tile; }

    dimension_set dimensions_of(coordinate_id tile) const { return data_.at<coord::tile>(tile).dimensions; }

    pick_list current(pick_list picks) {
        for (pick& axis : picks) {
            axis.places = current(axis.places);
        }
        return picks;
    }

    void add_load(op::load load) {
        load.picks = current(load.picks);
        auto const earlier = ranges::find_if(loads_, [&](op::load const& other) {
            return other.tensor == load.tensor && std::ranges::equal(other.picks, load.picks, [](pick one, pick two) {
                       return one.dimension == two.dimension && one.places == two.places;
                   });
        });
        if (earlier != loads_.end()) {
            replacement_[load.tile] = earlier->tile;
        } else {
            loads_.push_back(load);
            lowered_.push_back(data_.add(load));
        }
    }

    /// `root`, reading the tiles that are already there and have no dimension outside `spanned`.
    expr with_earlier_tiles(expr root, dimension_set spanned) {
        return data_.pool.substituted(root, [&](expr same) {
            expr_node const node = data_.pool[same];
            coordinate_id const tile =
                node.is<ex::coordinate>() ? replacement_[{static_cast<std::uint32_t>(node.payload)}] : assigned_[same];
            return tile && (dimensions_of(tile) & ~spanned) == 0 ? data_.value_of(tile).root : same;
        });
    }

    void add_assignment(op::assign assign) {
        assign.value = with_earlier_tiles(assign.value, dimensions_of(assign.tile));
        coordinate_id const copied = data_.as_tile(assign.value);
        if (assign.masked == 0 && copied && dimensions_of(copied) == dimensions_of(assign.tile)) {
            replacement_[assign.tile] = copied;
            return;
        }
        if (assign.masked == 0 && !data_.pool[assign.value].operands.empty()) {
            assigned_[assign.value] = assign.tile;
        }
        lowered_.push_back(data_.add(assign));
    }

    void add_reduction(op::combination whole) {
        whole.source = current(whole.source);
        op::assign const masked = masked_source(data_, whole);
        whole.source = masked.tile;
        lowered_.push_back(data_.add(masked));
        lowered_.push_back(data_.add(op::reduce_tile{whole}));
    }

    void add_store(op::store store) {
        store.tile = current(store.tile);
        store.picks = current(store.picks);
        lowered_.push_back(data_.add(store));
    }

    kernel_graph& data_;
    op_list lowered_;
    lean_vector<op::load> loads_;
    /// By tile, the earlier one that holds the same; by value, the tile that was assigned it.
    side_table<coordinate_id, coordinate_id> replacement_;
    side_table<expr, coordinate_id> assigned_;
};

KERNELMILL_INLINE void lower_reductions::apply(kernel_graph& data) {
    op_list const lowered = data.tiling.holds_rows() ? row_reducer(data).lower() : reduce_in_loops(data);
    data.bodies[data.root] = lowered;
}

} // namespace kernelmill::detail
