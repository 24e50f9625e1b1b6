// How the emulated processors differ, as data.
#pragma once

#include <kernelmill/emulator/instructions/number.hpp>

#include <string_view>

namespace kernelmill::emulator::detail {

/// gfx950 counts as CDNA3 and gfx115x as RDNA3: they have the same rules, with other figures.
enum class generation : std::uint8_t { cdna2, cdna3, rdna3, rdna4, cdna5 };

/// What only some processors of a generation get wrong, by the names of the features in LLVM's AMDGPU.td.
struct processor_bugs {
    bool valu_trans_use_hazard = false;
    bool mad_intra_fwd = false;
    bool user_sgpr_init16 = false;
};

struct architecture {
    std::string_view name;
    generation family;
    std::uint32_t lds_bytes;
    float_format const* fp8;
    float_format const* bf8;
    /// Passes of v_mfma_f64_16x16x4_f64.
    int double_matrix_passes;
    /// What gfx950 adds to most waits for a matrix core's result.
    int matrix_result_delay;
    /// The most that each counter holds. A wave stalls rather than go past it.
    int most_vmcnt = 63;
    int most_lgkmcnt = 15;
    /// The vector registers that the waves of one SIMD share, and the step in which a wave is given them.
    int simd_registers = 512;
    int register_granule = 8;
    processor_bugs bugs = {};

    /// Two compute units make a workgroup processor (WGP).
    constexpr bool is_rdna() const { return family == generation::rdna3 || family == generation::rdna4; }
    constexpr int lanes() const { return family >= generation::rdna3 ? 32 : 64; }
    /// Those that a workgroup's waves share.
    constexpr int workgroup_simds(bool wgp_mode) const { return is_rdna() && !wgp_mode ? 2 : 4; }
    /// Such as ds_load_b32 for gfx9's ds_read_b32.
    constexpr bool has_gfx11_names() const { return family >= generation::rdna3; }
    /// It stalls by itself where gfx9 needs wait states.
    constexpr bool has_interlocks() const { return family >= generation::rdna3; }
    /// s102 to s105 are ordinary SGPRs, where gfx9 has FLAT_SCRATCH and XNACK_MASK.
    constexpr bool has_106_sgprs() const { return family >= generation::rdna3; }
    /// Every 16-bit result leaves the other half of its register as it is (LLVM's zeroesHigh16BitsOfDest and
    /// d16PreservesUnusedBits).
    constexpr bool keeps_other_half() const { return family >= generation::rdna3; }
    /// vscnt, or storecnt.
    constexpr bool counts_stores_apart() const { return family >= generation::rdna3; }
    /// LLVM's hasFlatLgkmVMemCountInOrder.
    constexpr bool counts_flat_in_order() const { return family >= generation::rdna3; }
    /// s_wait_loadcnt and its like, in place of s_waitcnt.
    constexpr bool has_split_counters() const { return family >= generation::rdna4; }
    /// LLVM's FeatureVmemWriteVgprInOrder.
    constexpr bool lands_loads_in_order() const { return family < generation::rdna4; }
    /// The others have them in the SGPRs that follow the user ones.
    constexpr bool has_workgroup_ids_in_ttmp() const { return family >= generation::rdna4; }
    /// Without that bit of MODE, a clamp never lets NaN through.
    constexpr bool has_dx10_clamp_bit() const { return family < generation::rdna4; }
    /// Every store reaches the cache that all workgroups share.
    constexpr bool stores_write_through() const { return family == generation::cdna2 || is_rdna(); }
    /// Without such a bit, any store may be a flag that others watch.
    constexpr bool marks_coherent_stores() const { return family != generation::cdna2 && family != generation::rdna3; }
};

/// A SIMD has 64 granules of vector registers (LLVM's getTotalNumVGPRs and getVGPRAllocGranule). RDNA3 has no
/// instruction on 8-bit floats.
constexpr architecture rdna(std::string_view name, generation family, int register_granule, processor_bugs bugs = {}) {
    return {.name = name,
            .family = family,
            .lds_bytes = 64 * 1024,
            .fp8 = &e4m3_format,
            .bf8 = &e5m2_format,
            .most_lgkmcnt = 63,
            .simd_registers = 64 * register_granule,
            .register_granule = register_granule,
            .bugs = bugs};
}

inline constexpr architecture architectures[] = {
    {"gfx90a", generation::cdna2, 64 * 1024, &e4m3_fnuz_format, &e5m2_fnuz_format, 8, 0},
    {"gfx942", generation::cdna3, 64 * 1024, &e4m3_fnuz_format, &e5m2_fnuz_format, 8, 0},
    {"gfx950", generation::cdna3, 160 * 1024, &e4m3_format, &e5m2_format, 16, 1},
    rdna("gfx1100", generation::rdna3, 24,
         {.valu_trans_use_hazard = true, .mad_intra_fwd = true, .user_sgpr_init16 = true}),
    rdna("gfx1101", generation::rdna3, 24, {.valu_trans_use_hazard = true, .mad_intra_fwd = true}),
    rdna("gfx1102", generation::rdna3, 16,
         {.valu_trans_use_hazard = true, .mad_intra_fwd = true, .user_sgpr_init16 = true}),
    rdna("gfx1150", generation::rdna3, 16),
    rdna("gfx1151", generation::rdna3, 24),
    rdna("gfx1200", generation::rdna4, 24),
    rdna("gfx1201", generation::rdna4, 24),
    {"gfx1250", generation::cdna5, 320 * 1024, &e4m3_format, &e5m2_format, 0, 0, 63, 63, 1024, 16},
};

/// The upper halves of the flat addresses that mean LDS and scratch. They lie above every allocation.
inline constexpr std::uint64_t lds_aperture = 0x10000;
inline constexpr std::uint64_t scratch_aperture = 0x20000;
/// On gfx1250 a flat address in scratch is this, plus the lane's number from bit 52, plus the offset.
inline constexpr std::uint64_t flat_scratch_base = 1ULL << 60U;

} // namespace kernelmill::emulator::detail
