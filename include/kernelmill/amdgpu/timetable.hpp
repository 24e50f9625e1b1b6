// When each instruction of a block would best issue: the priorities of the latency policy.
//
// Matrix instructions run back to back in their emitted order. Every other instruction is due in time for those that
// need it, and the ones among the matrix instructions are then spread evenly, never later than they are due.
#pragma once

#include <kernelmill/amdgpu/dependences.hpp>

namespace kernelmill::detail::amdgpu {

/// In cycles from the start of the block. `repeats` says that the block ends a loop.
KERNELMILL_INLINE std::vector<int> make_timetable(std::span<instruction const> instructions,
                                                  dependence_graph const& graph, bool repeats);

} // namespace kernelmill::detail::amdgpu

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/amdgpu/timetable.ipp>
#endif
