// The GPUs that code is generated for, and what each offers.
#pragma once

#include <kernelmill/support/error.hpp>
#include <kernelmill/target/matrix_instruction.hpp>

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace kernelmill {

enum class target : std::uint8_t {
    gfx942,
    gfx950,
    sm_90,
    gfx90a,
    gfx1200,
    gfx1201,
    gfx1250,
    gfx1100,
    gfx1101,
    gfx1102,
    gfx1150,
    gfx1151,
    sm_80,
    sm_86,
    sm_89,
    sm_120
};

namespace detail {

enum class instruction_set : std::uint8_t { amdgpu, ptx };
/// Of AMD's instruction set.
enum class generation : std::uint8_t { cdna2, cdna3, cdna4, rdna3, rdna3_5, rdna4, cdna5 };

/// What the choice of a schedule goes by: of one compute unit in one cycle, while all are busy.
struct unit_speeds {
    /// Multiply-adds of 16-bit floats.
    double multiplies = 0;
    /// Bytes that it can take in, and its share of those that the last cache and the memory deliver.
    double intake = 0;
    double cache = 0;
    double memory = 0;
};

struct target_info {
    target which{};
    std::string_view name;
    instruction_set isa{};
    generation amd_generation{};
    /// What PTX is written for, as in "sm_90a", and its version. That is the oldest with all the instructions in use.
    std::string_view ptx_target;
    std::string_view ptx_version;
    /// The lanes that issue one matrix instruction together: a wavefront on AMD, a warpgroup on sm_90, and a warp on
    /// the other NVIDIA targets.
    int wave_size = 0;
    /// Lanes can read each other's registers within groups of this many.
    int exchange_width = 0;
    int most_work_items = 0;
    /// How many waves keep a compute unit's matrix units busy.
    int usual_waves = 0;
    /// Waves added to a workgroup only to fill its LDS. They meet the others at arrival barriers, which lie in LDS.
    int producer_waves = 0;
    int arrival_barrier_bytes = 0;
    int compute_units = 0;
    /// Workgroups are dealt to so many groups of compute units in turn, each with a cache of its own.
    int chiplets = 1;
    /// The most workgroups that can run together and reach each other's LDS.
    int most_cluster = 1;
    /// A kernel can start early, and wait for the one before it.
    bool dependent_launches = false;
    unit_speeds speeds;
    std::uint64_t most_workgroups = (1ULL << 31U) - 1;
    std::uint64_t most_grid_work_items = ~0ULL;
    int lds_bytes = 0;
    int lds_slot_alignment = 0;
    /// Of reads, each a word wide.
    int lds_banks = 32;
    /// 32-bit registers: of one work-item, of those the ones that can hold sums, and of a compute unit.
    int lane_registers = 0;
    int accumulator_registers = 0;
    int unit_registers = 0;
    /// Into how many files those are split, each of which holds whole waves.
    int register_files = 1;
    /// A tile within `offset32_span` is reached by 32-bit offsets, and an access at `masked_offset` is dropped.
    bool masks_by_offset = false;
    /// Of the address in the descriptor that those offsets go through. Other fields follow them.
    int descriptor_address_bits = 64;
    /// Powers of two: an instruction holds offsets below these.
    std::uint32_t global_offset_span = 0;
    std::uint32_t lds_offset_span = 0;
    /// The most dimensions of a tensor that the tensor mover copies from; 0 without one. AMD's is given one
    /// tile's address, so any number will do.
    int tensor_copy_rank = 0;
    /// Its tensor copies take a tensor map and a box's coordinates, and are bounded by the map. Else they take an
    /// address.
    bool tensor_maps = false;
    /// The most bytes of each lane that one load puts straight into LDS; 0 without such loads.
    int direct_bytes = 0;
    /// A wave awaits those loads by their count, and its back end does not find where it must.
    bool counts_copies = false;
    /// One read of LDS gives a wave a whole fragment of 8 or 16 bits, in the layout of its matrix instruction.
    bool block_reads = false;
    /// It can turn an operand of matrix instructions as it reads it from LDS.
    bool transposing_reads = false;
    /// Lanes trade sums for wider stores in less time than those save.
    bool quick_exchanges = false;
    /// A SIMD's matrix unit runs one wave's instructions while its vector unit runs another's.
    bool overlaps_waves = false;
    /// It adds and multiplies two of these in one instruction.
    type_set paired_floats = 0;
    /// The interleaving of 4-bit elements that gives each lane whole words of a matrix operand.
    int interleaved_ways = 1;
    native_conversions conversions;
    std::span<matrix_instruction const> matrix_instructions;
    /// Which of those one kernel may use; see `for_kernel`.
    bool allows_tf32 = false;
    bool allows_double_mma = true;

    constexpr bool allows(matrix_instruction const& unit) const {
        return unit.is_tf32 ? allows_tf32 : !unit.is_double_mma() || allows_double_mma;
    }
    constexpr bool has_arrival_barriers() const { return arrival_barrier_bytes != 0; }
};

inline constexpr std::uint32_t masked_offset = 1U << 31U;
inline constexpr std::uint32_t offset32_span = masked_offset - (1U << 16U);
inline constexpr int widest_access_bytes = 16;

/// From the products' peak figures, with 80% of the memory's. Those of CDNA5 are CDNA4's, for want of a source.
constexpr unit_speeds amd_speeds(generation of) {
    switch (of) {
    case generation::cdna2: return {512, 64, 37, 7};
    case generation::cdna3: return {1024, 64, 54, 6.6};
    case generation::rdna3: return {256, 64, 32, 3.2};
    case generation::rdna3_5: return {256, 64, 32, 1.8};
    case generation::rdna4: return {512, 64, 32, 2.7};
    default: return {2048, 64, 64, 10.4};
    }
}

constexpr target_info amd(target which, std::string_view name, generation of, int compute_units, int lds_bytes,
                          std::span<matrix_instruction const> matrix_instructions) {
    return {.which = which,
            .name = name,
            .isa = instruction_set::amdgpu,
            .amd_generation = of,
            .wave_size = 64,
            .exchange_width = 64,
            .most_work_items = 1024,
            .usual_waves = 4,
            .compute_units = compute_units,
            .chiplets = of == generation::cdna3 || of == generation::cdna4 ? 8 : 1,
            .speeds = amd_speeds(of),
            // HSA counts a grid's work-items in 32 bits.
            .most_grid_work_items = (1ULL << 32U) - 1,
            .lds_bytes = lds_bytes,
            .lds_slot_alignment = 16,
            .lds_banks = of == generation::cdna4 ? 64 : 32,
            .lane_registers = 512,
            .accumulator_registers = 256,
            .unit_registers = 4 * 512 * 64,
            .register_files = 4,
            .masks_by_offset = true,
            .descriptor_address_bits = of == generation::cdna5 ? 57 : 48,
            .global_offset_span = 1U << 12U,
            .lds_offset_span = 1U << 16U,
            .tensor_copy_rank = of == generation::cdna5 ? 8 : 0,
            .direct_bytes = of == generation::cdna4   ? 16
                            : of <= generation::cdna3 ? 4
                                                      : 0,
            .transposing_reads = of == generation::cdna4,
            .quick_exchanges = of == generation::cdna4,
            .overlaps_waves = of <= generation::cdna4,
            .paired_floats = just(element_type::f16),
            // Whether its conversions to 8 bits clamp depends on a mode that f16 shares.
            .conversions = {of == generation::cdna3   ? matrix_rows::fnuz
                            : of == generation::cdna4 ? matrix_rows::fp8 | just(element_type::e2m1)
                            : of >= generation::rdna4 ? matrix_rows::fp8
                                                      : 0},
            .matrix_instructions = matrix_instructions};
}

/// A compute unit has so many SIMDs, each with so many registers for a lane.
constexpr target_info in_wave32(target_info row, int simds, int simd_registers) {
    row.wave_size = row.exchange_width = 32;
    row.usual_waves = 8;
    row.lane_registers = 256;
    // Sums share the registers with the operands, and with tiles on their way to LDS.
    row.accumulator_registers = 192;
    row.unit_registers = simds * simd_registers * row.wave_size;
    row.register_files = simds;
    row.global_offset_span = row.amd_generation >= generation::rdna4 ? 1U << 23U : row.global_offset_span;
    return row;
}

/// NVIDIA's GPUs that multiply by mma.sync. Their shared memory is that of the CUDA programming guide's table of
/// compute capabilities.
constexpr target_info by_mma(target which, std::string_view name, int compute_units, int lds_kilobytes,
                             unit_speeds speeds) {
    bool const has_fp8 = which >= target::sm_89;
    return {.which = which,
            .name = name,
            .isa = instruction_set::ptx,
            .ptx_target = has_fp8 ? "sm_89" : "sm_80",
            .ptx_version = has_fp8 ? "8.4" : "8.0",
            .wave_size = 32,
            .exchange_width = 32,
            .most_work_items = 1024,
            .usual_waves = 4,
            .compute_units = compute_units,
            .speeds = speeds,
            .lds_bytes = lds_kilobytes * 1024,
            .lds_slot_alignment = 128,
            .lane_registers = 255,
            .accumulator_registers = 192,
            .unit_registers = 64 * 1024,
            .register_files = 4,
            .global_offset_span = 1U << 23U,
            .lds_offset_span = 1U << 23U,
            .direct_bytes = 16,
            .counts_copies = true,
            .block_reads = true,
            .transposing_reads = true,
            .quick_exchanges = true,
            .paired_floats = just(element_type::f16) | just(element_type::bf16),
            .interleaved_ways = 4,
            .conversions = has_fp8 ? native_conversions{matrix_rows::fp8, matrix_rows::fp8} : native_conversions{},
            .matrix_instructions =
                has_fp8 ? std::span<matrix_instruction const>(matrix_rows::sm_89) : matrix_rows::sm_80};
}

/// In the order of `target`. Compute units are those of the MI300X, the MI355X, the H100 SXM, one die of the MI250X,
/// the RX 9060 XT, the RX 9070 XT, the MI455X, the RX 7900 XTX, 7800 XT and 7600, the Radeon 890M and 8060S, the A100,
/// and the RTX 3090, 4090 and 5090. Speeds of the last four are from peak figures, with sums of f32.
inline constexpr std::array all_targets{
    amd(target::gfx942, "gfx942", generation::cdna3, 304, 64 * 1024, matrix_rows::gfx942),
    amd(target::gfx950, "gfx950", generation::cdna4, 256, 160 * 1024, matrix_rows::gfx950),
    target_info{.which = target::sm_90,
                .name = "sm_90",
                .isa = instruction_set::ptx,
                .ptx_target = "sm_90a",
                .ptx_version = "8.1",
                .wave_size = 128,
                .exchange_width = 32,
                .most_work_items = 1024,
                .usual_waves = 2,
                .producer_waves = 1,
                .arrival_barrier_bytes = 8,
                .compute_units = 132,
                .most_cluster = 8,
                .dependent_launches = true,
                // Fitted to an H100's times.
                .speeds = {2048, 132, 59, 12},
                .lds_bytes = 227 * 1024,
                // The 128-byte swizzle repeats every 1024 bytes of the address.
                .lds_slot_alignment = 1024,
                .lane_registers = 255,
                .accumulator_registers = 255,
                .unit_registers = 64 * 1024,
                .global_offset_span = 1U << 23U,
                .lds_offset_span = 1U << 23U,
                .tensor_copy_rank = 5,
                .tensor_maps = true,
                .direct_bytes = 16,
                .quick_exchanges = true,
                .paired_floats = just(element_type::f16) | just(element_type::bf16),
                .interleaved_ways = 4,
                .conversions = {matrix_rows::fp8, matrix_rows::fp8},
                .matrix_instructions = matrix_rows::sm_90},
    amd(target::gfx90a, "gfx90a", generation::cdna2, 110, 64 * 1024, matrix_rows::gfx90a),
    in_wave32(amd(target::gfx1200, "gfx1200", generation::rdna4, 32, 64 * 1024, matrix_rows::gfx120x), 2, 1536),
    in_wave32(amd(target::gfx1201, "gfx1201", generation::rdna4, 64, 64 * 1024, matrix_rows::gfx120x), 2, 1536),
    in_wave32(amd(target::gfx1250, "gfx1250", generation::cdna5, 256, 320 * 1024, matrix_rows::gfx1250), 4, 1024),
    in_wave32(amd(target::gfx1100, "gfx1100", generation::rdna3, 96, 64 * 1024, matrix_rows::gfx11), 2, 1536),
    in_wave32(amd(target::gfx1101, "gfx1101", generation::rdna3, 60, 64 * 1024, matrix_rows::gfx11), 2, 1536),
    in_wave32(amd(target::gfx1102, "gfx1102", generation::rdna3, 32, 64 * 1024, matrix_rows::gfx11), 2, 1024),
    in_wave32(amd(target::gfx1150, "gfx1150", generation::rdna3_5, 16, 64 * 1024, matrix_rows::gfx11), 2, 1024),
    in_wave32(amd(target::gfx1151, "gfx1151", generation::rdna3_5, 40, 64 * 1024, matrix_rows::gfx11), 2, 1536),
    by_mma(target::sm_80, "sm_80", 108, 163, {1024, 64, 37, 10.7}),
    by_mma(target::sm_86, "sm_86", 82, 99, {256, 64, 18, 5.4}),
    by_mma(target::sm_89, "sm_89", 128, 99, {256, 64, 16, 2.5}),
    by_mma(target::sm_120, "sm_120", 170, 99, {256, 64, 18, 3.5}),
};

constexpr target_info const& describe(target which) { return all_targets.at(static_cast<std::size_t>(which)); }

} // namespace detail

constexpr std::string_view name_of(target which) { return detail::describe(which).name; }

/// Takes names as tools print them: in any case, "sm_90a" too, and with features as in "gfx942:sramecc+:xnack-".
KERNELMILL_INLINE target parse_target(std::string_view name);

} // namespace kernelmill

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/target/target.ipp>
#endif
