// The small kernels of a layer of experts: choosing them, sorting the choices by expert, and adding up the results.
#pragma once

#include <kernelmill/kernels/sequence.hpp>

namespace kernelmill::detail {

/// Both are (token, choice).
struct expert_choices {
    view_data experts;
    view_data weights;
};

/// The `top` greatest logits of each token, with their softmax among themselves or, unless it `normalizes`, among all.
KERNELMILL_INLINE expert_choices choose_experts(launch_sequence& launches, view_data const& logits, std::int64_t top,
                                                bool normalizes);

/// A row for each choice of an expert that exists, in the order of the experts and then of the tokens.
struct sorted_choices {
    /// By expert; by row; and by token and choice, or -1.
    view_data ends;
    view_data tokens;
    view_data rows;
};

KERNELMILL_INLINE sorted_choices sort_choices(launch_sequence& launches, view_data const& choices,
                                              std::int64_t experts);
/// Each token's weighted sum, in the order of its choices.
KERNELMILL_INLINE void add_results(launch_sequence& launches, view_data const& results, sorted_choices const& sorted,
                                   view_data const& weights, view_data const& y);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/kernels/experts/routing.ipp>
#endif
