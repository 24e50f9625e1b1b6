#include <kernelmill/analysis/tile_cursor.hpp>
#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/passes/indexing/block_moves.hpp>
#include <kernelmill/passes/indexing/compute_indices.hpp>
#include <kernelmill/passes/indexing/copy_planner.hpp>
#include <kernelmill/passes/indexing/index_planner.hpp>
#include <kernelmill/passes/indexing/result_boxes.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

/// Every lane holds the same few words.
inline bool fits_scalar_path(kernel_graph const& data, coordinate_id which) {
    auto const& tile = data.at<coord::tile>(which);
    return !data.tiling.frugal && bytes_of(tile.type) >= 4 &&
           count_of(tile.layout.values) * bytes_of(tile.type) <= widest_access_bytes && tile.is_uniform();
}

/// The scalar cache does not see stores.
inline bool loads_as_scalar(kernel_graph const& data, op::load const& load) {
    coord::aliasing const aliases = data.at<coord::tensor>(load.tensor).aliases;
    return !load.window && !load.carried && !aliases.stored && (!aliases.in_place || !load.picks.empty()) &&
           fits_scalar_path(data, load.tile);
}

/// Scalar stores keep no order with other accesses, so this must be the only one to its tensor.
inline bool stores_as_scalar(kernel_graph const& data, op::store const& store, index_context context) {
    return data.tiling.options.scalar_stores && store.how == update::replace && !context.in_loop &&
           context.divergent == 0 && fits_scalar_path(data, store.tile) &&
           count_of(data.at<coord::tile>(store.tile).layout.values) == 1 &&
           tracer(data).events_of(store.tensor).size() == 1;
}

KERNELMILL_INLINE body_indexer body_indexer::inside(op_id nesting) const {
    auto const* region = data_.get_if<op::wave_region>(nesting);
    return {data_,
            walk_.inside(nesting),
            {data_.get_if<op::fused>(nesting) != nullptr,
             context_.in_loop || is_among(kind_set<op::for_loop, op::repeat>{}, data_.operations[nesting]),
             context_.divergent | data_.divergence_of(nesting), context_.among_multiplies,
             context_.in_producers || (region != nullptr && region->first_wave != 0)}};
}

/// A work-item's first value comes before its others along every dimension.
KERNELMILL_INLINE expr body_indexer::holds_elements(coordinate_id tile) {
    tile_cursor cursor(data_, walk_, tile);
    cursor.move_to(0);
    return conjunction(cursor.bounds(data_.at<coord::tile>(tile).dimensions & set_of(data_.grid)));
}

KERNELMILL_INLINE plan_id body_indexer::plan_messages(coordinate_id tile, int site) {
    dimension_set const own = data_.at<coord::tile>(tile).dimensions;
    tile_cursor cursor(data_, walk_, tile);
    index_plan plan;
    for (piece part : cursor.pieces()) {
        cursor.move_to(part.first_value);
        lean_vector<formula> conditions = cursor.ownership();
        ranges::copy(cursor.bounds(own), std::back_inserter(conditions));
        part.guard = conjunction(conditions);
        plan.pieces.push_back(part);
        for (message_site::index const& along : data_.message_sites[site].indices) {
            coord::dimension const whole = data_.dimension(along.dimension);
            plan.pieces.push_back({.value = (own & only(along.dimension)) != 0
                                                ? cursor.walk.index(data_.dimensions.at(along.dimension))
                                                : cursor.walk.index(whole.tile_index) * whole.tile});
        }
    }
    return data_.plans.add(std::move(plan));
}

KERNELMILL_INLINE void body_indexer::operator()(op::load& load) {
    index_plan pieces = planner().global_move(load.tile, load.tensor, load.picks, false, loads_as_scalar(data_, load));
    auto const& tensor = data_.at<coord::tensor>(load.tensor);
    // A load that stands alone holds its whole tile in registers, so it has few pieces.
    pieces.hoist = !context_.fused && load.picks.empty() && tensor.lies.offset32 &&
                   (load.window || tensor.grain.block > 1 || !context_.among_multiplies);
    load.plan = data_.plans.add(std::move(pieces));
}

KERNELMILL_INLINE void body_indexer::operator()(op::store& store) {
    store.plan = data_.plans.add(store.through ? plan_result_boxes(data_, walk_, store)
                                               : planner().global_move(store.tile, store.tensor, store.picks, true,
                                                                       stores_as_scalar(data_, store, context_)));
}

KERNELMILL_INLINE void body_indexer::operator()(op::lds_load& load) {
    auto const& ring = data_.at<coord::ring>(load.ring);
    // Of the fragments of 32 bits, those of tf32 fill whole blocks. No block of them can be turned.
    bool const in_blocks =
        load.fragment && data_.gpu->block_reads &&
        (ring.grain.bits <= 16 || (ring.grain.bits == 32 && data_.gpu->allows_tf32 && ring.inner == load.dimension));
    load.plan = data_.plans.add(in_blocks ? plan_block_moves(data_, walk_, load) : planner().lds_move(load));
}

KERNELMILL_INLINE void body_indexer::operator()(op::lds_store& store) {
    store.plan = data_.plans.add(planner().lds_move({store.tile, store.ring, store.picks}, &store));
}

KERNELMILL_INLINE void body_indexer::operator()(op::relayout& move) {
    op::lds_store const plain;
    move.stores = data_.plans.add(move.stores_blocks ? plan_block_moves(data_, walk_, {move.source, move.ring})
                                                     : planner().lds_move({move.source, move.ring}, &plain));
    move.loads = data_.plans.add(planner().lds_move({move.tile, move.ring}));
}

KERNELMILL_INLINE void body_indexer::operator()(op::assign& assign) {
    bool const reads_index = ranges::any_of(data_.pool.coordinates_in(assign.value),
                                            [&](coordinate_id input) { return !data_.is<coord::tile>(input); });
    assign.plan = assign.masked != 0 || reads_index ? data_.plans.add(planner().placed_assignment(assign, reads_index))
                                                    : plan_id{};
    if (assign.plan && context_.in_producers && !context_.fused &&
        assign.value == data_.at<coord::tile>(assign.tile).index_value) {
        data_.plans[assign.plan].hoist = true;
    }
}

KERNELMILL_INLINE void body_indexer::operator()(op::tensor_copy& copy) {
    copy.plan = data_.plans.add(plan_tensor_copy(data_, walk_, copy));
}

KERNELMILL_INLINE void body_indexer::operator()(op::direct_copy& copy) {
    copy.plan = data_.plans.add(plan_direct_copy(data_, walk_, copy));
}

/// One element stands for all those of a widest access.
KERNELMILL_INLINE void body_indexer::operator()(op::cache_prefetch& hint) {
    index_plan plan = planner().global_move(hint.tile, hint.tensor, {}, false, false);
    auto const& tensor = data_.at<coord::tensor>(hint.tensor);
    layout_digits const& values = data_.at<coord::tile>(hint.tile).layout.values;
    erase_if(plan.pieces, [&](piece const& part) {
        return position_along(values, tensor.inner(), part.first_value) % tensor.grain.chunk_elements() != 0;
    });
    hint.plan = data_.plans.add(std::move(plan));
}

KERNELMILL_INLINE void body_indexer::operator()(op::gather_copy& copy) {
    index_plan loads = planner().global_move(copy.tile, copy.tensor, copy.picks, false, false);
    tile_cursor cursor(data_, walk_, copy.tile);
    for (piece& part : loads.pieces) {
        cursor.move_to(part.first_value);
        lean_vector<formula> conditions = cursor.bounds(copy.masked);
        conditions.push_back(data_.of(part.guard));
        part.guard = conjunction(conditions);
    }
    loads.sequence = walk_.resolve(data_.at<coord::ring>(copy.ring).sequence);
    copy.loads = data_.plans.add(std::move(loads));
    copy.stores = data_.plans.add(planner().lds_move({copy.tile, copy.ring}));
}

KERNELMILL_INLINE void body_indexer::operator()(op::start_multiply& product) {
    product.plan = data_.plans.add(planner().lds_multiply(product));
}

KERNELMILL_INLINE void body_indexer::operator()(op::open_window& open) {
    open.plan = data_.plans.add({planner().tile_address(data_.at<coord::window>(open.window).tensor)});
}

KERNELMILL_INLINE void body_indexer::operator()(op::advance_window& advance) {
    formula const step = planner().step_along(data_.at<coord::window>(advance.window).tensor, advance.dimension,
                                              data_.dimension(advance.dimension).tile);
    advance.plan = data_.plans.add({step * advance.tiles});
}

} // namespace kernelmill::detail
