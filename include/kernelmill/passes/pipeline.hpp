// The passes, in order.
#pragma once

#include <kernelmill/passes/distribution/split_k.hpp>
#include <kernelmill/passes/indexing/audit_arguments.hpp>
#include <kernelmill/passes/indexing/compute_indices.hpp>
#include <kernelmill/passes/layouts/find_partners.hpp>
#include <kernelmill/passes/layouts/load_early.hpp>
#include <kernelmill/passes/layouts/relay_results.hpp>
#include <kernelmill/passes/layouts/store_by_tensor_copy.hpp>
#include <kernelmill/passes/layouts/store_through_lds.hpp>
#include <kernelmill/passes/layouts/widen_stores.hpp>
#include <kernelmill/passes/loops/fuse_loops.hpp>
#include <kernelmill/passes/loops/fuse_multiply_adds.hpp>
#include <kernelmill/passes/loops/hoist_invariants.hpp>
#include <kernelmill/passes/loops/trim_loops.hpp>
#include <kernelmill/passes/lowering/lower_reductions.hpp>
#include <kernelmill/passes/lowering/open_graph.hpp>
#include <kernelmill/passes/lowering/read_definition.hpp>
#include <kernelmill/passes/lowering/read_program.hpp>
#include <kernelmill/passes/pipelining/drop_slot_steps.hpp>
#include <kernelmill/passes/pipelining/join_rings.hpp>
#include <kernelmill/passes/pipelining/number_slots.hpp>
#include <kernelmill/passes/pipelining/prefetch_to_cache.hpp>
#include <kernelmill/passes/pipelining/specialize_waves.hpp>
#include <kernelmill/passes/pipelining/stagger_waves.hpp>
#include <kernelmill/passes/pipelining/unroll_loops.hpp>
#include <kernelmill/passes/resources/allocate_lds.hpp>
#include <kernelmill/passes/staging/chain_multiplies.hpp>
#include <kernelmill/passes/staging/copy_gathers.hpp>

#include <boost/hana/fold_left.hpp>
#include <boost/hana/tuple.hpp>
#include <boost/hana/type.hpp>

namespace kernelmill::detail {

template <class Terms, class Term, class Operations>
using operations_for = std::conditional_t<Terms::template has<Term>, Operations, kind_set<>>;

template <class Terms>
using element_operations =
    kinds_plus<kind_set<op::load>, operations_for<Terms, term::block_reduction, kind_set<op::reduce_tile>>>;

/// A tile program has its contractions and reductions tiled from the start.
template <class Terms>
using program_operations = kinds_plus<
    kinds_plus<op::control_kinds, operations_for<Terms, term::contraction, kind_set<op::multiply, op::reduce_tile>>>,
    operations_for<Terms, term::reduction, kind_set<op::reduce_tile>>>;

/// The graph that a definition with these kinds of term is read into.
template <class Terms>
using defined_graph =
    graph<kinds_plus<kinds_plus<kinds_plus<element_operations<Terms>,
                                           operations_for<Terms, term::contraction, kind_set<op::contraction>>>,
                                operations_for<Terms, term::reduction, kind_set<op::reduction>>>,
                     operations_for<Terms, term::variable, program_operations<Terms>>>,
          kind_set<>>;

struct through_pass {
    template <class Graph, class Pass>
    auto operator()(Graph input, Pass /*next*/) const {
        return std::move(input) | typename Pass::type{};
    }
};

template <pass_stage Stage>
using user_passes = std::integral_constant<pass_stage, Stage>;

// clang-format off
inline constexpr auto tiling_passes = boost::hana::tuple_t<
    read_definition,
    read_program,
    assign_workgroups,
    lower_contractions,
    lower_reductions,
    trim_loops,
    fuse_loops,
    hoist_invariants,
    fuse_multiply_adds,
    user_passes<pass_stage::tiled>>;

inline constexpr auto staging_passes = boost::hana::tuple_t<
    chain_multiplies,
    stage_operands,
    copy_operands,
    multiply_in_lds,
    join_rings,
    lower_multiplies,
    store_through_lds,
    store_by_tensor_copy,
    relay_results,
    widen_stores,
    assign_layouts,
    copy_gathers,
    load_early,
    fuse_moves,
    fold_clusters,
    fold_tiles,
    find_partners,
    persist,
    split_k,
    number_slots,
    carry_windows,
    pipeline_loops,
    drop_slot_steps,
    specialize_waves,
    prefetch_to_cache,
    allocate_lds,
    place_barriers,
    stagger_waves,
    unroll_loops,
    user_passes<pass_stage::staged>,
    place_releases,
    compute_indices,
    audit_arguments>;
// clang-format on

template <class Kinds, class Properties>
auto tile_definition(graph<Kinds, Properties> empty) {
    return boost::hana::fold_left(tiling_passes, std::move(empty), through_pass{});
}

template <class Capabilities, class Kinds, class Properties>
auto stage_kernel(graph<Kinds, Properties> tiled) {
    graph<Kinds, kinds_plus<Properties, Capabilities>> input{std::move(tiled.data), std::move(tiled.observer)};
    return boost::hana::fold_left(staging_passes, std::move(input), through_pass{});
}

} // namespace kernelmill::detail
