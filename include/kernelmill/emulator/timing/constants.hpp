// The constants of the timing model, in cycles. docs/timing.md gives the source of each, or says that it is assumed.
#pragma once

#include <string_view>

namespace kernelmill::emulator::detail {

inline constexpr int simd_count = 4;
/// A SIMD's turn comes this often, and a wave then issues at most one instruction.
inline constexpr int issue_cycles = 4;
inline constexpr int taken_branch_cycles = 16;
/// From the last wave's s_barrier to every wave's next instruction.
inline constexpr int barrier_cycles = 8;
/// Packed f32 arithmetic waits this long after a matrix instruction has ended.
inline constexpr int packed_after_matrix_cycles = 12;
inline constexpr int scalar_memory_latency = 200;

/// For each pair of SIMDs.
inline constexpr int lds_queue_entries = 8;
inline constexpr int lds_bus_bytes = 128;
/// With the bus's 8 cycles, a lone ds_read_b128 takes 60.
inline constexpr int lds_latency = 52;
/// A write to LDS starts no sooner than this after its own wave's matrix instruction.
inline constexpr int lds_write_after_matrix_cycles = 16;

inline constexpr int memory_queue_entries = 12;
inline constexpr int memory_bytes_in_flight = 32 * 1024;
inline constexpr int memory_latency = 1000;
inline constexpr int cache_line_bytes = 128;
inline constexpr int cache_line_cycles = 2;

struct processor_timing {
    std::string_view name;
    int compute_units;
    /// Of reads. Writes see 32 everywhere.
    int lds_banks;
    /// How long the start of a matrix instruction keeps the vector ALU from others.
    int matrix_start_cycles;
    int transcendental_cycles;
    /// LDS is given to workgroups in multiples of this.
    int lds_granule;
};

inline constexpr processor_timing processor_timings[] = {
    {"gfx90a", 110, 32, 4, 16, 512},
    {"gfx942", 304, 32, 4, 16, 512},
    {"gfx950", 256, 64, 8, 8, 1280},
};

} // namespace kernelmill::emulator::detail
