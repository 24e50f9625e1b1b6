// Plays a workgroup's trace on the four SIMDs of a compute unit, a turn of four cycles at a time.
#pragma once

#include <kernelmill/emulator/timing/trace.hpp>

namespace kernelmill::emulator::detail {

inline constexpr std::size_t stall_cause_count = static_cast<std::size_t>(stall_cause::no_wave) + 1;

/// Cycles, summed over the SIMDs.
struct cycle_account {
    double matrix = 0;
    std::array<double, stall_cause_count> stalls{};
    double bank_conflicts = 0;
};

struct played_trace {
    std::int64_t cycles = 0;
    cycle_account whole;
    /// While the first wave is in the warm iterations of the main loop.
    cycle_account loop;
    std::vector<std::vector<modelled_step>> timeline;
};

/// `workgroups` copies of the trace share the unit.
KERNELMILL_INLINE played_trace play_trace(workgroup_trace const& trace, architecture const& machine,
                                          processor_timing const& processor, int workgroups);

} // namespace kernelmill::emulator::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/emulator/timing/compute_unit.ipp>
#endif
