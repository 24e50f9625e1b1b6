// When each instruction of a block would best issue: the priorities of the latency policy.
//
// Matrix instructions run back to back in their emitted order. A loop's loads from global memory are spread over each
// step, as a compute unit can have only so many in flight. Everything else is as late as it can be, and so holds few
// registers: in time for its users, and no denser than the issue slots and LDS allow.
#pragma once

#include <kernelmill/amdgpu/scheduling/dependences.hpp>

namespace kernelmill::detail::amdgpu {

struct timetable {
    /// In cycles from the start of the block.
    lean_vector<int> due;
    /// The most that the matrix instructions can hide.
    int longest_latency = 0;
};

/// `repeats` says that the block ends a loop, and `early_copies` is as in `block`.
KERNELMILL_INLINE timetable make_timetable(std::span<instruction const> instructions, dependence_graph const& graph,
                                           generation_info const& isa, bool repeats, bool early_copies);

} // namespace kernelmill::detail::amdgpu

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/amdgpu/scheduling/timetable.ipp>
#endif
