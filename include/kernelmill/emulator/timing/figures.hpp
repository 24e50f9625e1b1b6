// What the timing model reports, as plain data. It needs no LLVM.
#pragma once

#include <kernelmill/emulator/finding.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kernelmill::emulator {

/// `nop` includes the hints s_delay_alu and s_clause.
enum class instruction_kind : std::uint8_t { matrix, vector, scalar, lds_read, lds_write, memory, wait, nop, barrier };

/// What a wave is doing in a cycle in which it starts no matrix instruction.
enum class stall_cause : std::uint8_t {
    issue,        ///< issuing another instruction, or waiting for its turn
    nop,          ///< in an s_nop
    branch,       ///< fetching after a taken branch
    matrix_unit,  ///< waiting for an earlier matrix instruction
    vector_unit,  ///< waiting for the vector ALU
    lds_write,    ///< sending the data of a write to LDS
    lds_queue,    ///< the queue to LDS is full
    lds_wait,     ///< in s_waitcnt, for LDS
    memory_queue, ///< the queue to vector memory is full
    memory_wait,  ///< in s_waitcnt or s_endpgm, for vector memory
    scalar_wait,  ///< in s_waitcnt, for scalar memory
    dependency,   ///< waiting for the result of an ALU, on RDNA
    barrier,      ///< waiting for other waves
    no_wave,      ///< the SIMD has no wave
};

constexpr std::string_view name_of(instruction_kind kind) {
    constexpr std::string_view names[] = {"matrix", "vector", "scalar", "lds_read", "lds_write",
                                          "memory", "wait",   "nop",    "barrier"};
    return names[static_cast<std::size_t>(kind)];
}

constexpr std::string_view name_of(stall_cause cause) {
    constexpr std::string_view names[] = {"issue",       "nop",        "branch",   "matrix_unit",  "vector_unit",
                                          "lds_write",   "lds_queue",  "lds_wait", "memory_queue", "memory_wait",
                                          "scalar_wait", "dependency", "barrier",  "no_wave"};
    return names[static_cast<std::size_t>(cause)];
}

/// Where in LDS the lanes of one access go. A bank holds every dword whose number, modulo `banks`, is its own.
struct modelled_lds_access {
    struct lane {
        int number = 0;
        /// LDS serves one group at a time.
        int group = 0;
        std::uint32_t address = 0;
    };

    int banks = 0;
    int lane_bytes = 0;
    std::vector<lane> lanes;
    /// What conflicts add.
    int conflict_cycles = 0;
};

/// An instruction of the code that some wave ran.
struct modelled_instruction {
    /// From the kernel's entry.
    std::int64_t offset = 0;
    std::string text;
    instruction_kind kind{};
    /// The first of its accesses that has the most conflicts. It has no lanes unless this is an LDS instruction.
    modelled_lds_access lds;
};

/// One run of an instruction by one wave. Cycles count from the start of the workgroup.
struct modelled_step {
    /// Index into `modelled_timing::instructions`.
    std::uint32_t instruction = 0;
    /// What held the wave last, in the `stalled` cycles before `issued`.
    stall_cause cause{};
    std::int64_t stalled = 0;
    std::int64_t issued = 0;
    /// When its unit is free again or, for a memory instruction, when its counter falls.
    std::int64_t finished = 0;
};

/// Averages over the iterations, leaving out the first quarter. In one iteration's cycles, every workgroup on the
/// compute unit makes one trip.
struct modelled_loop {
    struct share {
        stall_cause cause{};
        double cycles = 0;
    };
    struct count {
        instruction_kind kind{};
        int instructions = 0;
    };

    std::int64_t iterations = 0;
    double cycles_per_iteration = 0;
    /// The share of those cycles in which a SIMD's matrix unit is busy, from 0 to 1.
    double matrix_busy = 0;
    /// The other cycles of an iteration, by what the SIMD's waves are doing; largest first.
    std::vector<share> stalls;
    /// The LDS cycles that conflicts add to an iteration, for all waves of the compute unit.
    double bank_conflict_cycles = 0;
    /// What the first wave runs in the iteration `sample`; every kind, in order.
    std::vector<count> mix;
    /// A late iteration: the first wave's steps from sample[0] up to sample[1].
    std::array<std::size_t, 2> sample{};
    /// Before the first wave enters the loop, and after the last workgroup leaves it.
    std::int64_t cycles_before = 0;
    std::int64_t cycles_after = 0;

    int instructions(instruction_kind kind) const { return mix.at(static_cast<std::size_t>(kind)).instructions; }
};

struct modelled_timing {
    /// How many workgroups share the compute unit. They start together, and all do as the one that was run.
    int workgroups = 0;
    /// Until the last of them has ended and its stores have landed.
    std::int64_t cycles = 0;
    double matrix_busy = 0;
    /// The loop with the most matrix work or, if there is none, the most instructions. Absent if nothing repeats.
    std::optional<modelled_loop> loop;
    std::vector<modelled_instruction> instructions;
    /// For each wave of the first workgroup, all that it ran.
    std::vector<std::vector<modelled_step>> timeline;
    /// As in `launch_report`.
    std::vector<finding> warnings;
    std::vector<finding> findings;
    /// 2 for a kernel in WGP mode. "The compute unit" above then stands for both of a workgroup processor.
    int compute_units = 1;
};

namespace detail {

/// Those of one workgroup, for each round of them on a GPU of so many compute units.
inline std::int64_t launch_cycles(modelled_timing const& one, std::int64_t workgroups, int compute_units) {
    int const at_once = compute_units / one.compute_units * one.workgroups;
    return one.cycles * ((workgroups + at_once - 1) / at_once);
}

} // namespace detail
} // namespace kernelmill::emulator
