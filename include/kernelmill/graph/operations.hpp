// The kinds in the control graph, and their concepts. Each lists its connections to coordinates, which is all that the
// tracer knows of it.
#pragma once

#include <kernelmill/graph/kinds/control.hpp>
#include <kernelmill/graph/kinds/element_wise.hpp>
#include <kernelmill/graph/kinds/products.hpp>
#include <kernelmill/graph/kinds/splits.hpp>
#include <kernelmill/graph/kinds/staging.hpp>

namespace kernelmill::detail {

namespace op {

using tile_moves = kind_set<load, store, lds_load, lds_store>;
using nesting_kinds = kind_set<fused, for_loop, set_coordinate, let, conditional, repeat, block, wave_region, fill,
                               carry_count, edge_only, join_parts>;

/// Of the tiled graphs, only a tile program's has these.
using control_kinds = kind_set<let, conditional, repeat, repeat_if, check, print, block, no_op, wait_all>;
using sharing_kinds = kind_set<save_sums, add_sums, load_sums, count_arrivals>;
using slot_steps = kind_set<acquire_slot, commit_slot, await_slot, release_slot>;

/// What can be emitted one piece at a time.
using element_wise = kinds_plus<tile_moves, kind_set<assign, exchange, relayout, fold, partner>>;

template <class Kind>
concept piecewise = element_wise::has<Kind>;
template <class Kind>
concept nesting = nesting_kinds::has<Kind>;
template <class Kind>
concept looping = kind_set<for_loop, repeat>::has<Kind>;
template <class Kind>
concept binding = kind_set<let, carry_count>::has<Kind>;

template <class Kind>
concept controlling = control_kinds::has<Kind>;
template <class Kind>
concept sharing = sharing_kinds::has<Kind>;
template <class Kind>
concept slot_stepping = slot_steps::has<Kind>;

using all_kinds =
    kind_set<load, store, assign, exchange, fused, release, for_loop, set_coordinate, wave_region, reduction,
             reduce_tile, fold, contraction, multiply, multiply_fragments, start_multiply, finish_multiplies, fill,
             lds_store, lds_load, tensor_copy, acquire_slot, commit_slot, await_slot, release_slot, open_rings, barrier,
             open_window, advance_window, relayout, let, conditional, repeat, repeat_if, check, block, no_op, wait_all,
             direct_copy, hand_over, save_sums, add_sums, load_sums, count_arrivals, carry_count, edge_only, join_parts,
             gather_copy, partner, share_in_cluster, open_cluster, print, cache_prefetch>;

} // namespace op

/// One variant serves every stage, so that the algorithms over it are compiled once. A graph's type says which kinds it
/// can hold, and only those are visited.
using operation = op::all_kinds::variant;
static_assert(std::is_trivially_copyable_v<operation>);

} // namespace kernelmill::detail
