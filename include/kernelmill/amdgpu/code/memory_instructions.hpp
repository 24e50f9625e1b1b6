// The instructions that access memory.
#pragma once

#include <kernelmill/amdgpu/code/opcode.hpp>

namespace kernelmill::detail::amdgpu::op {

using namespace trait;

// Each takes its name before gfx11, and from it on. Latencies under load are from AMD's gfx950 Gluon tutorials
// (lds_throughput.md, and v8_sliceMN for global memory).
constexpr opcode smem(std::string_view name, std::string_view later) {
    return {{name, later}, unit::scalar_memory, 2, 0, 4, 200};
}
constexpr opcode smem_store(std::string_view name, int sources = 3) {
    return before_gfx11({{name, name}, unit::scalar_memory, sources, stores, 4, 200});
}
constexpr opcode ds(std::string_view name, std::string_view later, int sources = 1) {
    return {{name, later}, unit::lds, sources, 0, 4, 96};
}
constexpr opcode buffer(std::string_view name, std::string_view later) {
    return {{name, later}, unit::vector_memory, 2, uses_descriptor, 4, 1500};
}
constexpr opcode global(std::string_view name, std::string_view later) {
    return {{name, later}, unit::vector_memory, 1, 0, 4, 1500, hazard_class::none, ", off"};
}

/// Each also takes the data.
template <std::size_t Count>
constexpr std::array<opcode, Count> storing(std::array<opcode, Count> rows) {
    for (opcode& row : rows) {
        ++row.sources;
        row.traits |= stores;
    }
    return rows;
}

constexpr opcode direct(std::string_view name) {
    opcode row = before_gfx11(buffer(name, name));
    row.traits |= copies;
    return row;
}

constexpr opcode transposing(std::string_view name) { return only_in({generation::cdna4}, ds(name, name)); }

/// It returns nothing, and so counts as a store.
constexpr opcode atomic(std::string_view name, std::string_view later) {
    return storing(std::array{global(name, later)})[0];
}

/// Of 4 bytes and, on CDNA4, of 16.
inline constexpr std::array buffer_load_to_lds{direct("buffer_load_dword"), direct("buffer_load_dwordx4")};
inline constexpr opcode tensor_load_to_lds =
    only_in({generation::cdna5}, {{"", "tensor_load_to_lds"}, unit::vector_memory, 2, copies, 4, 1500});
/// By bits of an element: 4, 6, 8 and 16.
inline constexpr std::array ds_read_transposed{transposing("ds_read_b64_tr_b4"), transposing("ds_read_b96_tr_b6"),
                                               transposing("ds_read_b64_tr_b8"), transposing("ds_read_b64_tr_b16")};

inline constexpr opcode ds_bpermute_b32 = ds("ds_bpermute_b32", "ds_bpermute_b32", 2);
inline constexpr opcode s_dcache_wb = smem_store("s_dcache_wb", 0);
/// These empty the compute unit's vector cache. No counter counts them.
inline constexpr opcode buffer_inv = only_in({generation::cdna3, generation::cdna4}, {{"buffer_inv sc1"}});
inline constexpr opcode buffer_wbinvl1_vol = only_in({generation::cdna2}, {{"buffer_wbinvl1_vol"}});

// clang-format off
// By size, from 4 bytes up.
inline constexpr std::array s_load{
    smem("s_load_dword", "s_load_b32"), smem("s_load_dwordx2", "s_load_b64"), smem("s_load_dwordx4", "s_load_b128"),
    smem("s_load_dwordx8", "s_load_b256"), smem("s_load_dwordx16", "s_load_b512")};
inline constexpr std::array s_buffer_load{
    smem("s_buffer_load_dword", "s_buffer_load_b32"), smem("s_buffer_load_dwordx2", "s_buffer_load_b64"),
    smem("s_buffer_load_dwordx4", "s_buffer_load_b128")};
inline constexpr std::array s_store{smem_store("s_store_dword"), smem_store("s_store_dwordx2")};

// By size: 4, 8, 16, 12, 2 and 1 bytes, then 2 and 1 from the upper half of a register. No load fills a half: with
// SRAM ECC the d16 forms clobber the other one.
inline constexpr std::array ds_read{
    ds("ds_read_b32", "ds_load_b32"), ds("ds_read_b64", "ds_load_b64"), ds("ds_read_b128", "ds_load_b128"),
    ds("ds_read_b96", "ds_load_b96"), ds("ds_read_u16", "ds_load_u16"), ds("ds_read_u8", "ds_load_u8")};
inline constexpr std::array ds_write = storing(std::array{
    ds("ds_write_b32", "ds_store_b32"), ds("ds_write_b64", "ds_store_b64"), ds("ds_write_b128", "ds_store_b128"),
    ds("ds_write_b96", "ds_store_b96"), ds("ds_write_b16", "ds_store_b16"), ds("ds_write_b8", "ds_store_b8"),
    ds("ds_write_b16_d16_hi", "ds_store_b16_d16_hi"), ds("ds_write_b8_d16_hi", "ds_store_b8_d16_hi")});
inline constexpr std::array buffer_load{
    buffer("buffer_load_dword", "buffer_load_b32"), buffer("buffer_load_dwordx2", "buffer_load_b64"),
    buffer("buffer_load_dwordx4", "buffer_load_b128"), buffer("buffer_load_dwordx3", "buffer_load_b96"),
    buffer("buffer_load_ushort", "buffer_load_u16"),
    buffer("buffer_load_ubyte", "buffer_load_u8")};
inline constexpr std::array buffer_store = storing(std::array{
    buffer("buffer_store_dword", "buffer_store_b32"), buffer("buffer_store_dwordx2", "buffer_store_b64"),
    buffer("buffer_store_dwordx4", "buffer_store_b128"), buffer("buffer_store_dwordx3", "buffer_store_b96"), buffer("buffer_store_short", "buffer_store_b16"),
    buffer("buffer_store_byte", "buffer_store_b8"), buffer("buffer_store_short_d16_hi", "buffer_store_d16_hi_b16"),
    buffer("buffer_store_byte_d16_hi", "buffer_store_d16_hi_b8")});
inline constexpr std::array global_load{
    global("global_load_dword", "global_load_b32"), global("global_load_dwordx2", "global_load_b64"),
    global("global_load_dwordx4", "global_load_b128"), global("global_load_dwordx3", "global_load_b96"),
    global("global_load_ushort", "global_load_u16"),
    global("global_load_ubyte", "global_load_u8")};
inline constexpr std::array global_store = storing(std::array{
    global("global_store_dword", "global_store_b32"), global("global_store_dwordx2", "global_store_b64"),
    global("global_store_dwordx4", "global_store_b128"), global("global_store_dwordx3", "global_store_b96"), global("global_store_short", "global_store_b16"),
    global("global_store_byte", "global_store_b8"), global("global_store_short_d16_hi", "global_store_d16_hi_b16"),
    global("global_store_byte_d16_hi", "global_store_d16_hi_b8")});
// By type, as comparisons are, and then by operation: add, minimum and maximum.
inline constexpr std::array global_atomic{
    atomic("global_atomic_add", "global_atomic_add_u32"), atomic("global_atomic_umin", "global_atomic_min_u32"),
    atomic("global_atomic_umax", "global_atomic_max_u32"),
    atomic("global_atomic_add", "global_atomic_add_u32"), atomic("global_atomic_smin", "global_atomic_min_i32"),
    atomic("global_atomic_smax", "global_atomic_max_i32"),
    atomic("global_atomic_add_x2", "global_atomic_add_u64"), atomic("global_atomic_umin_x2", "global_atomic_min_u64"),
    atomic("global_atomic_umax_x2", "global_atomic_max_u64"),
    atomic("global_atomic_add_x2", "global_atomic_add_u64"), atomic("global_atomic_smin_x2", "global_atomic_min_i64"),
    atomic("global_atomic_smax_x2", "global_atomic_max_i64"),
    atomic("global_atomic_add_f32", "global_atomic_add_f32")};
// clang-format on

} // namespace kernelmill::detail::amdgpu::op
