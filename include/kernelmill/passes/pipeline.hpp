// The passes, in order.
#pragma once

#include <kernelmill/passes/assign_producers.hpp>
#include <kernelmill/passes/compute_indices.hpp>
#include <kernelmill/passes/lower_reductions.hpp>
#include <kernelmill/passes/read_definition.hpp>
#include <kernelmill/passes/unroll_loops.hpp>
#include <kernelmill/passes/widen_stores.hpp>

namespace kernelmill::detail {

template <class Terms, class Term, class Operation>
using operation_for = std::conditional_t<Terms::template has<Term>, kind_set<Operation>, kind_set<>>;

/// The graph that a definition with these kinds of term is read into.
template <class Terms>
using defined_graph =
    graph<kinds_plus<kinds_plus<kind_set<op::load>, operation_for<Terms, term::contraction, op::contraction>>,
                     operation_for<Terms, term::reduction, op::reduction>>,
          kind_set<>>;

template <class Kinds, class Properties>
auto tile_definition(graph<Kinds, Properties> empty) {
    // clang-format off
    return std::move(empty)
        | read_definition{}
        | assign_workgroups{}
        | lower_contractions{}
        | lower_reductions{};
    // clang-format on
}

/// For targets whose waves all fill and all multiply, and meet at barriers.
template <class Kinds, class Properties>
auto stage_in_lockstep(graph<Kinds, Properties> tiled) {
    // clang-format off
    return std::move(tiled)
        | stage_operands{}
        | lower_multiplies{}
        | assign_layouts{}
        | fuse_moves{}
        | fold_tiles{}
        | carry_windows{}
        | prefetch{}
        | place_barriers{}
        | unroll_loops{}
        | place_releases{}
        | compute_indices{};
    // clang-format on
}

/// For targets that have producer waves and arrival barriers.
template <class Kinds, class Properties>
auto stage_with_producers(graph<Kinds, Properties> tiled) {
    // clang-format off
    return std::move(tiled)
        | stage_operands{}
        | use_mover{}
        | multiply_in_lds{}
        | lower_multiplies{}
        | widen_stores{}
        | assign_layouts{}
        | fuse_moves{}
        | fold_tiles{}
        | assign_producers{}
        | place_releases{}
        | compute_indices{};
    // clang-format on
}

} // namespace kernelmill::detail
