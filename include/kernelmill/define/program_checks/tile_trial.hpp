// Whether what a loop carries from tile to tile comes out the same however its dimension is cut.
//
// That is an identity between two formulas, and it is tested as polynomial identities are: at random points. The body
// runs on a few elements, once as one tile and once as several, in real arithmetic with no rounding to a type. Whatever
// it loads, and whatever function has no algebra here, is a random function of its operands. So sums, maxima and a
// softmax's rescaled sums pass in any spelling, and what passes does so for any data. The numbers are the same each
// time.
#pragma once

#include <kernelmill/define/program_checks/tile_loops.hpp>
#include <kernelmill/define/term_queries.hpp>

namespace kernelmill::detail {

struct carried_cell {
    /// The variable or the tensor.
    term_id whole;
    /// A constant that is assigned outside the loop, if any is.
    term_id start;
    /// Of one that has the loop's dimension, only this reduction along it is compared; without one, nothing is.
    std::optional<function> fold;
};

/// For each of `carried`, whether it does. `varies` says, by term, which depend on those or on a reduction of the tile.
KERNELMILL_INLINE lean_vector<bool> same_for_any_tile(definition const& source, loop_over_tiles const& loop,
                                                      lean_vector<carried_cell> const& carried,
                                                      lean_vector<bool> const& varies);

} // namespace kernelmill::detail
