// Decides which terms of a definition pass through the workspace, and in what order its stores run, so that each step
// is something that one kernel can do.
#pragma once

#include <kernelmill/define/prune.hpp>
#include <kernelmill/target/target.hpp>

namespace kernelmill::detail {

/// One step, in the terms of the whole definition. It either computes `intermediate`, or makes `stores`.
struct step_work {
    term_id intermediate;
    lean_vector<store_declaration> stores;
    /// Of the intermediate, outermost first.
    bounded_vector<int, most_axes> axes;
    /// Why the intermediate is a step of its own, in words for users.
    std::string_view cause = {};
};

/// A tensor that is read through the workspace in any case, and the innermost dimension that it has there.
struct copied_tensor {
    term_id term;
    int inner = 0;
};

/// Intermediates come first, each after those that it reads. A store follows every other step that reads its tensor, or
/// an input that could lie in the same place. A term that has the dimension `parts` is a reduction's partial result.
KERNELMILL_INLINE lean_vector<step_work> choose_cuts(definition const& source, target gpu, int parts,
                                                     std::span<copied_tensor const> copies);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/generate/choose_cuts.ipp>
#endif
