// The instructions that the back end emits, one row of data each. Sources: AMD's CDNA3 and CDNA4 ISA guides.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace kernelmill::detail::amdgpu {

enum class generation : std::uint8_t { cdna3, cdna4 };
enum class unit : std::uint8_t { control, scalar, vector, matrix, scalar_memory, vector_memory, lds };
/// What counts an instruction until it has finished.
enum class counter : std::uint8_t { vm, lgkm, none };
/// The ISA guides call the matrix pipeline for narrow inputs XDL, and the one for f32 SGEMM.
enum class hazard_class : std::uint8_t { none, transcendental, lane_read, xdl, sgemm };

namespace trait {
inline constexpr unsigned writes_scc = 1U << 0U;
inline constexpr unsigned reads_scc = 1U << 1U;
inline constexpr unsigned commutes = 1U << 2U;
/// It has a 32-bit encoding, which takes a literal as its first source and needs a VGPR as its second.
inline constexpr unsigned short_form = 1U << 3U;
inline constexpr unsigned stores = 1U << 4U;
inline constexpr unsigned branches = 1U << 5U;
} // namespace trait

struct opcode {
    /// By generation; empty where there is no such instruction.
    std::array<std::string_view, 2> names;
    unit runs_on = unit::control;
    int sources = 0;
    unsigned traits = 0;
    /// Until the next instruction of its unit can start, and until its result is usually there.
    int cycles = 4;
    int latency = 4;
    counter counted_by = counter::none;
    hazard_class hazard = hazard_class::none;
    /// Operands and modifiers that never vary.
    std::string_view suffix;

    constexpr std::string_view name(generation of) const { return names.at(static_cast<std::size_t>(of)); }
    constexpr bool has(unsigned wanted) const { return (traits & wanted) != 0; }
    constexpr bool accesses_memory() const { return counted_by != counter::none; }
    constexpr bool loads() const { return accesses_memory() && !has(trait::stores); }
    constexpr bool is_vector_alu() const { return runs_on == unit::vector || runs_on == unit::matrix; }
    constexpr bool reads_exec() const {
        return is_vector_alu() || runs_on == unit::vector_memory || runs_on == unit::lds;
    }
};

/// Wait states are counted in issue slots of this many cycles.
inline constexpr int slot_cycles = 4;

namespace op {

// Latencies under load are from AMD's gfx950 Gluon tutorials (lds_throughput.md, and v8_sliceMN for global memory).
constexpr opcode control(std::string_view name, unsigned traits = 0) {
    return {{name, name}, unit::control, 0, traits};
}
constexpr opcode salu(std::string_view name, int sources, unsigned traits = 0) {
    return {{name, name}, unit::scalar, sources, traits};
}
constexpr opcode valu(std::string_view name, int sources, unsigned traits = 0, int latency = 4,
                      hazard_class hazard = hazard_class::none) {
    return {{name, name}, unit::vector, sources, traits, 4, latency, counter::none, hazard};
}
constexpr opcode smem(std::string_view name) {
    return {{name, name}, unit::scalar_memory, 2, 0, 4, 200, counter::lgkm};
}
constexpr opcode ds(std::string_view name, int sources, unsigned traits = 0) {
    return {{name, name}, unit::lds, sources, traits, 4, 96, counter::lgkm};
}
constexpr opcode vmem(std::string_view name, int sources, unsigned traits, std::string_view suffix) {
    return {{name, name}, unit::vector_memory, sources, traits, 4, 1500, counter::vm, hazard_class::none, suffix};
}
constexpr opcode buffer(std::string_view name, int sources, unsigned traits = 0) {
    return vmem(name, sources, traits, ", 0 offen");
}
constexpr opcode global(std::string_view name, int sources, unsigned traits = 0) {
    return vmem(name, sources, traits, ", off");
}
constexpr opcode mfma(std::string_view name, int cycles, hazard_class hazard) {
    return {{name, name}, unit::matrix, 3, 0, cycles, cycles + 16, counter::none, hazard};
}
constexpr opcode since_cdna4(opcode row) {
    row.names[0] = {};
    return row;
}

using namespace trait;

// clang-format off
inline constexpr opcode s_nop          = control("s_nop");
inline constexpr opcode s_waitcnt      = control("s_waitcnt");
inline constexpr opcode s_barrier      = control("s_barrier");
inline constexpr opcode s_endpgm       = control("s_endpgm", branches);
inline constexpr opcode s_cbranch_scc0 = control("s_cbranch_scc0", branches | reads_scc);
inline constexpr opcode s_cbranch_scc1 = control("s_cbranch_scc1", branches | reads_scc);

inline constexpr opcode s_mov_b32     = salu("s_mov_b32", 1);
inline constexpr opcode s_mov_b64     = salu("s_mov_b64", 1);
inline constexpr opcode s_add_u32     = salu("s_add_u32", 2, writes_scc);
inline constexpr opcode s_addc_u32    = salu("s_addc_u32", 2, writes_scc | reads_scc);
inline constexpr opcode s_sub_u32     = salu("s_sub_u32", 2, writes_scc);
inline constexpr opcode s_mul_i32     = salu("s_mul_i32", 2);
inline constexpr opcode s_mul_hi_u32  = salu("s_mul_hi_u32", 2);
inline constexpr opcode s_min_u32     = salu("s_min_u32", 2, writes_scc);
inline constexpr opcode s_lshl_b32    = salu("s_lshl_b32", 2, writes_scc);
inline constexpr opcode s_lshl_b64    = salu("s_lshl_b64", 2, writes_scc);
inline constexpr opcode s_lshr_b32    = salu("s_lshr_b32", 2, writes_scc);
inline constexpr opcode s_and_b32     = salu("s_and_b32", 2, writes_scc);
inline constexpr opcode s_and_b64     = salu("s_and_b64", 2, writes_scc);
inline constexpr opcode s_xor_b32     = salu("s_xor_b32", 2, writes_scc);
inline constexpr opcode s_cmp_lt_u32  = salu("s_cmp_lt_u32", 2, writes_scc);
inline constexpr opcode s_cmp_lg_u64  = salu("s_cmp_lg_u64", 2, writes_scc);
inline constexpr opcode s_cselect_b32 = salu("s_cselect_b32", 2, reads_scc);
inline constexpr opcode s_cselect_b64 = salu("s_cselect_b64", 2, reads_scc);

inline constexpr opcode v_mov_b32           = valu("v_mov_b32", 1, short_form);
inline constexpr opcode v_readfirstlane_b32 = valu("v_readfirstlane_b32", 1, short_form, 12, hazard_class::lane_read);
inline constexpr opcode v_accvgpr_read_b32  = valu("v_accvgpr_read_b32", 1);
inline constexpr opcode v_accvgpr_write_b32 = valu("v_accvgpr_write_b32", 1);
inline constexpr opcode v_add_u32           = valu("v_add_u32", 2, short_form | commutes);
inline constexpr opcode v_sub_u32           = valu("v_sub_u32", 2, short_form);
inline constexpr opcode v_add3_u32          = valu("v_add3_u32", 3);
inline constexpr opcode v_lshl_add_u64      = valu("v_lshl_add_u64", 3);
inline constexpr opcode v_mul_lo_u32        = valu("v_mul_lo_u32", 2);
inline constexpr opcode v_mul_hi_u32        = valu("v_mul_hi_u32", 2);
inline constexpr opcode v_min_u32           = valu("v_min_u32", 2, short_form | commutes);
inline constexpr opcode v_lshlrev_b32       = valu("v_lshlrev_b32", 2, short_form);
inline constexpr opcode v_lshlrev_b64       = valu("v_lshlrev_b64", 2);
inline constexpr opcode v_lshrrev_b32       = valu("v_lshrrev_b32", 2, short_form);
inline constexpr opcode v_and_b32           = valu("v_and_b32", 2, short_form | commutes);
inline constexpr opcode v_xor_b32           = valu("v_xor_b32", 2, short_form | commutes);
inline constexpr opcode v_bfe_u32           = valu("v_bfe_u32", 3);
inline constexpr opcode v_perm_b32          = valu("v_perm_b32", 3);
inline constexpr opcode v_cndmask_b32       = valu("v_cndmask_b32", 3);
inline constexpr opcode v_cmp_lt_u32        = valu("v_cmp_lt_u32", 2, 0, 12);
inline constexpr opcode v_cmp_lt_f32        = valu("v_cmp_lt_f32", 2, 0, 12);
inline constexpr opcode v_cmp_u_f32         = valu("v_cmp_u_f32", 2, 0, 12);
inline constexpr opcode v_add_f32           = valu("v_add_f32", 2, short_form | commutes);
inline constexpr opcode v_sub_f32           = valu("v_sub_f32", 2, short_form);
inline constexpr opcode v_mul_f32           = valu("v_mul_f32", 2, short_form | commutes);
inline constexpr opcode v_exp_f32           = valu("v_exp_f32", 1, short_form, 8, hazard_class::transcendental);
inline constexpr opcode v_rcp_f32           = valu("v_rcp_f32", 1, short_form, 8, hazard_class::transcendental);
inline constexpr opcode v_log_f32           = valu("v_log_f32", 1, short_form, 8, hazard_class::transcendental);
inline constexpr opcode v_sqrt_f32          = valu("v_sqrt_f32", 1, short_form, 8, hazard_class::transcendental);
inline constexpr opcode v_rsq_f32           = valu("v_rsq_f32", 1, short_form, 8, hazard_class::transcendental);
inline constexpr opcode v_min_f32           = valu("v_min_f32", 2, short_form | commutes);
inline constexpr opcode v_max_f32           = valu("v_max_f32", 2, short_form | commutes);
inline constexpr opcode v_cvt_f32_f16       = valu("v_cvt_f32_f16", 1, short_form);
inline constexpr opcode v_cvt_f16_f32       = valu("v_cvt_f16_f32", 1, short_form);
inline constexpr opcode v_cvt_pk_f16_f32    = since_cdna4(valu("v_cvt_pk_f16_f32", 2));
inline constexpr opcode v_cvt_pk_bf16_f32   = since_cdna4(valu("v_cvt_pk_bf16_f32", 2));

// Memory instructions by size: 4, 8 and 16 bytes, then the lower and the upper half of a register. No load fills a
// half: with SRAM ECC the d16 forms clobber the other one.
inline constexpr std::array s_load{smem("s_load_dword"), smem("s_load_dwordx2"), smem("s_load_dwordx4")};
inline constexpr opcode ds_bpermute_b32 = ds("ds_bpermute_b32", 2);
inline constexpr std::array ds_read{
    ds("ds_read_b32", 1), ds("ds_read_b64", 1), ds("ds_read_b128", 1), ds("ds_read_u16", 1)};
inline constexpr std::array ds_write{
    ds("ds_write_b32", 2, stores), ds("ds_write_b64", 2, stores), ds("ds_write_b128", 2, stores),
    ds("ds_write_b16", 2, stores), ds("ds_write_b16_d16_hi", 2, stores)};
inline constexpr std::array buffer_load{
    buffer("buffer_load_dword", 2), buffer("buffer_load_dwordx2", 2), buffer("buffer_load_dwordx4", 2),
    buffer("buffer_load_ushort", 2)};
inline constexpr std::array buffer_store{
    buffer("buffer_store_dword", 3, stores), buffer("buffer_store_dwordx2", 3, stores),
    buffer("buffer_store_dwordx4", 3, stores), buffer("buffer_store_short", 3, stores),
    buffer("buffer_store_short_d16_hi", 3, stores)};
inline constexpr std::array global_load{
    global("global_load_dword", 1), global("global_load_dwordx2", 1), global("global_load_dwordx4", 1),
    global("global_load_ushort", 1)};
inline constexpr std::array global_store{
    global("global_store_dword", 2, stores), global("global_store_dwordx2", 2, stores),
    global("global_store_dwordx4", 2, stores), global("global_store_short", 2, stores),
    global("global_store_short_d16_hi", 2, stores)};

inline constexpr std::array v_mfma{
    mfma("v_mfma_f32_16x16x4_f32", 32, hazard_class::sgemm),
    mfma("v_mfma_f32_16x16x16_f16", 16, hazard_class::xdl),
    mfma("v_mfma_f32_16x16x16_bf16", 16, hazard_class::xdl),
    since_cdna4(mfma("v_mfma_f32_16x16x32_f16", 16, hazard_class::xdl)),
    since_cdna4(mfma("v_mfma_f32_16x16x32_bf16", 16, hazard_class::xdl))};
// clang-format on

} // namespace op
} // namespace kernelmill::detail::amdgpu
