// A definition as ordered steps, each a definition that one kernel can do, which pass values through a workspace.
#pragma once

#include <kernelmill/define/outline.hpp>
#include <kernelmill/define/prune.hpp>
#include <kernelmill/define/schedule.hpp>
#include <kernelmill/generate/tiling_memo.hpp>
#include <kernelmill/target/target.hpp>

#include <array>

namespace kernelmill::detail {

/// The intermediates that may be alive at once.
inline constexpr std::size_t most_slots = 256;

/// One of the two is -1.
struct tensor_origin {
    /// Among the whole definition's tensors.
    int argument = -1;
    /// A part of the workspace. Intermediates that are never alive together share one.
    int slot = -1;
    /// It is an operand's copy, whose rows are padded.
    bool is_copy = false;
};

using mergeable_dimensions = std::array<dimension_set, most_dimensions>;

/// The outline points into the definition's table of names, so a step moves, and does not copy.
struct step {
    step() = default;
    step(step&&) = default;
    step& operator=(step&&) = default;

    definition source;
    kernel_outline outline;
    schedule wanted;
    /// Of a step that computes an intermediate: why it is one, in words for users.
    std::string_view cause;
    /// The schedule was meant for another step, so its tiles may shrink to fit.
    bool borrows_schedule = false;
    mergeable_dimensions mergeable{};
    /// If it has contractions. Its calls are all for one GPU.
    std::unique_ptr<tiling_memo> memo;

    /// What each of its own is in the whole definition.
    lean_vector<tensor_origin> tensors;
    lean_vector<int> scalars;
    lean_vector<int> dimensions;
};

struct step_plan {
    lean_vector<step> steps;
    /// The last with a contraction; else the last that reduces the most dimensions, or that stores the most.
    std::size_t main = 0;
    std::size_t slots = 0;
    /// For each output, the tensors that would give a wrong result if they lay exactly where it does.
    std::array<tensor_set, most_tensors> must_differ{};
};

/// Bit i stands for the reduction that is number i in the order of terms.
using reduction_set = std::uint32_t;

/// The steps that a call adds for speed.
struct added_steps {
    reduction_set shared = 0;
    /// See operand_copies.hpp.
    tensor_set copied = 0;

    bool operator==(added_steps const&) const = default;
};

} // namespace kernelmill::detail
