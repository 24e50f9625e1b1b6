// Turns each reduction into a loop over the tiles of its dimension, which gathers one partial result for each place in
// the tile, and a reduction of that tile. Outputs that have the dimension are stored by one more loop. Where one tile
// holds whole rows there are no loops, and each tensor is loaded once.
#pragma once

#include <kernelmill/passes/lowering/lower_contractions.hpp>

namespace kernelmill::detail {

struct lower_reductions : pass {
    static constexpr std::string_view name = "lower_reductions";
    using acts_on = kind_set<op::reduction>;
    using adds = kind_set<op::for_loop, op::set_coordinate, op::reduce_tile>;
    using removes = kind_set<op::reduction>;
    using after = kind_set<lower_contractions>;
    using establishes = kind_set<property::tiled>;

    KERNELMILL_INLINE static void apply(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/lowering/lower_reductions.ipp>
#endif
