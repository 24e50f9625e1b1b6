// The passes, in order.
#pragma once

#include <kernelmill/passes/allocate_lds.hpp>
#include <kernelmill/passes/assign_producers.hpp>
#include <kernelmill/passes/audit_arguments.hpp>
#include <kernelmill/passes/compute_indices.hpp>
#include <kernelmill/passes/drop_slot_steps.hpp>
#include <kernelmill/passes/fuse_loops.hpp>
#include <kernelmill/passes/hoist_invariants.hpp>
#include <kernelmill/passes/join_rings.hpp>
#include <kernelmill/passes/load_early.hpp>
#include <kernelmill/passes/lower_reductions.hpp>
#include <kernelmill/passes/read_definition.hpp>
#include <kernelmill/passes/read_program.hpp>
#include <kernelmill/passes/split_sums.hpp>
#include <kernelmill/passes/store_by_mover.hpp>
#include <kernelmill/passes/store_through_lds.hpp>
#include <kernelmill/passes/unroll_loops.hpp>
#include <kernelmill/passes/widen_stores.hpp>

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

template <class Kinds, class Properties>
auto tile_definition(graph<Kinds, Properties> empty) {
    // clang-format off
    return std::move(empty)
        | read_definition{}
        | read_program{}
        | assign_workgroups{}
        | lower_contractions{}
        | lower_reductions{}
        | fuse_loops{}
        | hoist_invariants{}
        | pass_stage::tiled;
    // clang-format on
}

/// For targets whose waves all fill and all multiply, and meet at barriers.
template <class Kinds, class Properties>
auto stage_in_lockstep(graph<Kinds, Properties> tiled) {
    // clang-format off
    return std::move(tiled)
        | stage_operands{}
        | copy_operands{}
        | lower_multiplies{}
        | store_through_lds{}
        | widen_stores{}
        | assign_layouts{}
        | fuse_moves{}
        | fold_tiles{}
        | take_turns{}
        | split_sums{}
        | carry_windows{}
        | prefetch{}
        | drop_slot_steps{}
        | allocate_lds{}
        | place_barriers{}
        | unroll_loops{}
        | pass_stage::staged
        | place_releases{}
        | compute_indices{}
        | audit_arguments{};
    // clang-format on
}

/// For targets that have producer waves and arrival barriers.
template <class Kinds, class Properties>
auto stage_with_producers(graph<Kinds, Properties> tiled) {
    // clang-format off
    return std::move(tiled)
        | stage_operands{}
        | copy_operands{}
        | multiply_in_lds{}
        | join_rings{}
        | lower_multiplies{}
        | store_through_lds{}
        | store_by_mover{}
        | widen_stores{}
        | assign_layouts{}
        | load_early{}
        | fuse_moves{}
        | fold_tiles{}
        | take_turns{}
        | split_sums{}
        | assign_producers{}
        | allocate_lds{}
        | place_barriers{}
        | unroll_loops{}
        | pass_stage::staged
        | place_releases{}
        | compute_indices{}
        | audit_arguments{};
    // clang-format on
}

} // namespace kernelmill::detail
