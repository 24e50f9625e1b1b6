// Kernels for clang to compile, written with its builtins so that no ROCm headers are needed.
#include "arithmetic.hpp"

#define KERNEL extern "C" __attribute__((global)) void
#define DEVICE __attribute__((device))
#define SHARED __attribute__((shared))

using namespace arithmetic;

#if defined(__GFX11__) || defined(__GFX12__)
#define WAVE32
constexpr u32 lanes = 32;
#else
constexpr u32 lanes = 64;
#endif

template <class T, int Count>
using vector = T __attribute__((ext_vector_type(Count)));

DEVICE static u32 thread() { return __builtin_amdgcn_workitem_id_x(); }
DEVICE static u32 group() { return __builtin_amdgcn_workgroup_id_x(); }
DEVICE static u32 global_thread() { return group() * __builtin_amdgcn_workgroup_size_x() + thread(); }

DEVICE static void synchronise() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

#define ARITHMETIC_KERNELS(name, ...) \
    KERNEL varying_##name(u64 const* __restrict in, u64* __restrict out) { \
        u32 const at = global_thread(); \
        __VA_ARGS__(in[3 * at], in[3 * at + 1], in[3 * at + 2], {out + at * most_results}); \
    } \
    KERNEL uniform_##name(u64 const* __restrict in, u64* __restrict out) { \
        u32 const at = group(); \
        __VA_ARGS__(in[3 * at], in[3 * at + 1], in[3 * at + 2], {out + at * most_results}); \
    }
FOR_EACH_ARITHMETIC(ARITHMETIC_KERNELS)

KERNEL saxpy(float alpha, float const* x, float* y, u32 count) {
    if (u32 const at = global_thread(); at < count) {
        y[at] += alpha * x[at];
    }
}

/// Every work-item of a three-dimensional grid writes where it is.
KERNEL coordinates(vector<u32, 2>* out) {
    u32 const x = global_thread();
    u32 const y = __builtin_amdgcn_workgroup_id_y() * __builtin_amdgcn_workgroup_size_y() + __builtin_amdgcn_workitem_id_y();
    u32 const z = __builtin_amdgcn_workgroup_id_z() * __builtin_amdgcn_workgroup_size_z() + __builtin_amdgcn_workitem_id_z();
    auto const* const packet = (u32 const*)__builtin_amdgcn_dispatch_ptr();
    out[(z * __builtin_amdgcn_grid_size_y() + y) * __builtin_amdgcn_grid_size_x() + x] = {x | y << 8 | z << 16, packet[5]};
}

KERNEL transpose(u16 const* in, u16* out, u32 size) {
    SHARED u16 tile[16][17];
    u32 const x = thread();
    u32 const y = __builtin_amdgcn_workitem_id_y();
    u32 const left = group() * 16;
    u32 const top = __builtin_amdgcn_workgroup_id_y() * 16;
    if (left + x < size && top + y < size) {
        tile[y][x] = in[(top + y) * size + left + x];
    }
    synchronise();
    if (top + x < size && left + y < size) {
        out[(left + y) * size + top + x] = tile[x][y];
    }
}

KERNEL tree_sum(u32 const* in, u64* total) {
    extern SHARED u64 partial[];
    partial[thread()] = in[global_thread()];
    for (u32 reach = __builtin_amdgcn_workgroup_size_x() / 2; reach > 0; reach /= 2) {
        synchronise();
        if (thread() < reach) {
            partial[thread()] += partial[thread() + reach];
        }
    }
    if (thread() == 0) {
        __atomic_fetch_add(total, partial[0], __ATOMIC_SEQ_CST);
    }
}

KERNEL histogram(u8 const* in, u32* bins) {
    SHARED u32 local[256];
    local[thread()] = 0;
    synchronise();
    __atomic_fetch_add(&local[in[global_thread()]], 1, __ATOMIC_RELAXED);
    synchronise();
    __atomic_fetch_add(&bins[thread()], local[thread()], __ATOMIC_RELAXED);
}

KERNEL bitonic_sort(int* values) {
    SHARED int local[256];
    local[thread()] = values[global_thread()];
    for (u32 run = 2; run <= 256; run *= 2) {
        for (u32 reach = run / 2; reach > 0; reach /= 2) {
            synchronise();
            u32 const other = thread() ^ reach;
            if (other > thread() && (local[thread()] > local[other]) == ((thread() & run) == 0)) {
                int const kept = local[other];
                local[other] = local[thread()];
                local[thread()] = kept;
            }
        }
    }
    synchronise();
    values[global_thread()] = local[thread()];
}

/// Clang combines the lanes of these with DPP or a loop before it goes to memory.
KERNEL atomics(int const* in, int* out) {
    int const value = in[global_thread()];
    __atomic_fetch_min(out, value, __ATOMIC_RELAXED);
    __atomic_fetch_max(reinterpret_cast<u32*>(out + 1), value, __ATOMIC_RELAXED);
    __atomic_fetch_xor(out + 2, value, __ATOMIC_RELAXED);
    __atomic_fetch_add(reinterpret_cast<float*>(out + 3), static_cast<float>(value & 7), __ATOMIC_RELAXED);
    int seen = __atomic_load_n(out + 4, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(out + 4, &seen, seen + (value & 3), true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
    out[5 + __atomic_fetch_add(out + 5, 1, __ATOMIC_RELAXED) + 1] = value;
}

KERNEL prefix_sum(u32* values) {
    u32 sum = values[thread()];
    sum += __builtin_amdgcn_update_dpp(0, sum, 0x111, 0xf, 0xf, true); // row_shr:1
    sum += __builtin_amdgcn_update_dpp(0, sum, 0x112, 0xf, 0xf, false);
    sum += __builtin_amdgcn_update_dpp(0, sum, 0x114, 0xf, 0xe, false);
    sum += __builtin_amdgcn_update_dpp(0, sum, 0x118, 0xf, 0xc, false);
#ifdef WAVE32
    u32 const other_row = __builtin_amdgcn_permlanex16(0, sum, ~0U, ~0U, false, false);
    sum += thread() >= 16 ? other_row : 0;
#else
    sum += __builtin_amdgcn_update_dpp(0, sum, 0x142, 0xa, 0xf, false); // row_bcast:15
    sum += __builtin_amdgcn_update_dpp(0, sum, 0x143, 0xc, 0xf, false); // row_bcast:31
#endif
    values[thread()] = sum;
}

/// Keeps the odd values, in order.
KERNEL compact(u32 const* in, u32* out) {
    u32 const value = in[thread()];
#ifdef WAVE32
    u64 const kept = __builtin_amdgcn_ballot_w32(value % 2 != 0);
#else
    u64 const kept = __builtin_amdgcn_ballot_w64(value % 2 != 0);
#endif
    if (value % 2 != 0) {
        out[__builtin_amdgcn_mbcnt_hi(kept >> 32, __builtin_amdgcn_mbcnt_lo(kept, 0))] = value;
    }
}

KERNEL softmax(float const* in, float* out) {
    auto const across = [](float value, int distance) {
        return bits_as<float>(__builtin_amdgcn_ds_bpermute((thread() ^ distance) * 4, __builtin_bit_cast(int, value)));
    };
    float const value = in[global_thread()];
    float top = value;
    for (int distance = 1; distance < lanes; distance *= 2) {
        top = __builtin_fmaxf(top, across(top, distance));
    }
    float const weight = __builtin_expf(value - top);
    float total = weight;
    for (int distance = 1; distance < lanes; distance *= 2) {
        total += across(total, distance);
    }
    out[global_thread()] = weight / total;
}

KERNEL transcendentals(float const* in, vector<float, 4>* out) {
    float const value = in[thread()];
    out[thread()] = {__builtin_logf(value + 3), __builtin_amdgcn_sinf(value), __builtin_amdgcn_cosf(value), __builtin_amdgcn_rsqf(value + 3)};
}

KERNEL narrow(float const* in, __bf16* brains, _Float16* halves) {
    for (u32 at = 2 * global_thread(); at < 2 * global_thread() + 2; ++at) {
        brains[at] = static_cast<__bf16>(in[at]);
        halves[at] = static_cast<_Float16>(in[at]);
    }
}

KERNEL dots(vector<int, 2> const* in, int* out) {
#ifdef WAVE32
    out[thread()] = __builtin_amdgcn_sudot4(true, in[thread()].x, true, in[thread()].y, 5, false);
#else
    out[thread()] = __builtin_amdgcn_sdot4(in[thread()].x, in[thread()].y, 5, false);
#endif
}

DEVICE __attribute__((noinline)) static u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
DEVICE __attribute__((noinline)) static u32 square(u32 n) { return n * n; }
DEVICE u32 (*callees[])(u32) = {fibonacci, square};
__attribute__((constant)) u32 primes[] = {2, 3, 5, 7, 11};

/// Recursion, calls through a table that needs relocation, and a constant table.
KERNEL calls(u32* out) { out[thread()] = callees[thread() % 2](primes[thread() % 5]); }

/// Each builtin twice: on constants, which LLVM folds, and on the same values hidden from it.
KERNEL folded(double* out) {
    auto const hide = [](auto value) {
        volatile auto hidden = value;
        return hidden;
    };
#define BOTH_WAYS(builtin, first, ...) \
    *out++ = __builtin_amdgcn_##builtin(first __VA_OPT__(,) __VA_ARGS__); \
    *out++ = __builtin_amdgcn_##builtin(hide(first) __VA_OPT__(,) __VA_ARGS__);
#define CUBE(...) BOTH_WAYS(cubeid, __VA_ARGS__) BOTH_WAYS(cubesc, __VA_ARGS__) BOTH_WAYS(cubetc, __VA_ARGS__) BOTH_WAYS(cubema, __VA_ARGS__)
    CUBE(1.0F, 2.0F, 3.0F) CUBE(1.0F, 2.0F, -3.0F) CUBE(1.0F, 3.0F, 2.0F) CUBE(1.0F, -3.0F, 2.0F) CUBE(3.0F, 1.0F, 2.0F) CUBE(-3.0F, 1.0F, 2.0F)
    BOTH_WAYS(trig_preop, 3.5, 0) BOTH_WAYS(trig_preop, 1e100, 2) BOTH_WAYS(trig_preop, 1e308, 1)
    BOTH_WAYS(perm, 0x8899aa77U, 0x11c23344U, 0x0702080bU) BOTH_WAYS(perm, 0x8899aa77U, 0x11c23344U, 0x0c0d090aU)
    BOTH_WAYS(fractf, -1e-20F) BOTH_WAYS(fract, -2.25) BOTH_WAYS(fmed3f, 5.0F, -1.0F, 2.0F)
    BOTH_WAYS(sbfe, 0xf0f0U, 5U, 4U) BOTH_WAYS(ubfe, 0xf0f00000U, 28U, 9U) BOTH_WAYS(cvt_off_f32_i4, 11) BOTH_WAYS(frexp_exp, 1e-310)
}

/// One pointer that means LDS, scratch or global memory, by lane.
KERNEL flat_pointers(u32* values) {
    SHARED u32 shared[64];
    u32 own = 1000;
    shared[thread()] = 2000;
    u32* volatile chosen = thread() % 3 == 0 ? &own : thread() % 3 == 1 ? &shared[thread()] : &values[thread()];
    *chosen += thread();
    values[thread()] += own + shared[thread()];
}

/// Reads beyond the source give zero, and writes beyond the destination vanish.
KERNEL buffer_copy(u32* in, u32* out, u32 in_count, u32 out_count) {
#if defined(__gfx1250__)
    constexpr u32 raw = 0;
#elif defined(WAVE32)
    constexpr u32 raw = 0x31004000; // as in Composable Kernel
#else
    constexpr u32 raw = 0x20000;
#endif
    auto const source = __builtin_amdgcn_make_buffer_rsrc(in, 0, 4 * in_count, raw);
    auto const destination = __builtin_amdgcn_make_buffer_rsrc(out, 0, 4 * out_count, raw);
    auto const values = __builtin_amdgcn_raw_buffer_load_b128(source, 16 * thread(), 0, 0);
    __builtin_amdgcn_raw_buffer_store_b128(values + 1, destination, 16 * thread(), 0, 0);
}

#if !defined(__gfx1201__) && !defined(__GFX11__)
KERNEL reverse_through_lds(u32* values) {
    SHARED u32 staged[128];
#ifdef __gfx1250__
    using global_int = __attribute__((address_space(1))) int;
    using shared_int = __attribute__((address_space(3))) int;
    __builtin_amdgcn_global_load_async_to_lds_b32((global_int*)values + thread() - 2, (shared_int*)staged + thread() - 2, 8, 0);
    __builtin_amdgcn_s_wait_asynccnt(0);
#else
    __builtin_amdgcn_global_load_lds(values + thread(), staged + __builtin_amdgcn_readfirstlane(thread()), 4, 0, 0);
    __builtin_amdgcn_s_waitcnt(0);
#endif
    synchronise();
    values[thread()] = staged[127 - thread()];
}
#endif

/// One wave for each tile of A times a transposed B. A lane's operand is `Fragment`, of neighbouring k.
template <int Size, class Fragment, class Input, class Output>
DEVICE static void multiply(Input const* a, Input const* b, Output* d, u32 n, u32 k, auto instruction) {
    constexpr u32 groups = lanes / Size;
    constexpr u32 elements = sizeof(Fragment) / sizeof(Input);
    u32 const top = __builtin_amdgcn_workgroup_id_y() * Size;
    u32 const left = group() * Size;
    u32 const line = thread() % Size;
    vector<Output, Size / groups> sums = 0;
    for (u32 at = thread() / Size * elements, step = 0; step < k / (groups * elements); ++step, at += groups * elements) {
        sums = instruction(*reinterpret_cast<Fragment const*>(a + (top + line) * k + at), *reinterpret_cast<Fragment const*>(b + (left + line) * k + at), sums);
    }
    for (u32 at = 0; at < Size / groups; ++at) {
        u32 const row = lanes == 32 ? 8 * (thread() / Size) + at : sizeof(Output) == 8 ? 4 * at + thread() / Size : at / 4 * 4 * groups + thread() / Size * 4 + at % 4;
        d[(top + row) * n + left + line] = sums[at];
    }
}

#ifdef __GFX11__
/// Each half of the wave holds all 16 k, and every other row of the sums. A 16-bit sum has a register to itself.
template <class Fragment, int Spacing, class Input, class Output>
DEVICE static void multiply_repeated(Input const* a, Input const* b, Output* d, u32 n, u32 k, auto instruction) {
    constexpr u32 elements = sizeof(Fragment) / sizeof(Input);
    u32 const top = __builtin_amdgcn_workgroup_id_y() * 16;
    u32 const left = group() * 16;
    u32 const line = thread() % 16;
    vector<Output, 8 * Spacing> sums = 0;
    for (u32 at = 0; at < k; at += elements) {
        sums = instruction(*reinterpret_cast<Fragment const*>(a + (top + line) * k + at), *reinterpret_cast<Fragment const*>(b + (left + line) * k + at), sums);
    }
    for (u32 at = 0; at < 8; ++at) {
        d[(top + 2 * at + thread() / 16) * n + left + line] = sums[Spacing * (at + 1) - 1];
    }
}

#define GEMM(name, Input, Output, call, ...) \
    KERNEL name(Input const* a, Input const* b, Output* d, u32 n, u32 k) { \
        multiply_repeated<__VA_ARGS__, 4 / sizeof(Output)>(a, b, d, n, k, [](auto x, auto y, auto sums) { return __builtin_amdgcn_wmma_##call; }); \
    }
GEMM(gemm_f16, _Float16, float, f32_16x16x16_f16_w32(x, y, sums), vector<_Float16, 16>)
GEMM(gemm_bf16, u16, float, f32_16x16x16_bf16_w32(x, y, sums), vector<short, 16>)
GEMM(gemm_i8, i8, int, i32_16x16x16_iu8_w32(true, x, true, y, sums, false), vector<int, 4>)
GEMM(gemm_into_f16, _Float16, _Float16, f16_16x16x16_f16_w32(x, y, sums, true), vector<_Float16, 16>)
#elif defined(WAVE32)
#define GEMM(name, Input, Output, call, ...) \
    KERNEL name(Input const* a, Input const* b, Output* d, u32 n, u32 k) { \
        multiply<16, __VA_ARGS__>(a, b, d, n, k, [](auto x, auto y, auto sums) { return __builtin_amdgcn_wmma_##call; }); \
    }
#ifdef __gfx1250__
GEMM(gemm_f32, float, float, f32_16x16x4_f32(false, x, false, y, 0, sums, false, false), vector<float, 2>)
GEMM(gemm_f16, _Float16, float, f32_16x16x32_f16(false, x, false, y, 0, sums, false, false), vector<_Float16, 16>)
GEMM(gemm_bf16, u16, float, f32_16x16x32_bf16(false, x, false, y, 0, sums, false, false), vector<__bf16, 16>)
GEMM(gemm_i8, i8, int, i32_16x16x64_iu8(true, x, true, y, sums, false, false), vector<int, 8>)
GEMM(gemm_fp8, u8, float, f32_16x16x64_fp8_fp8(x, y, 0, sums, false, false), vector<int, 8>)
GEMM(gemm_bf8, u8, float, scale_f32_16x16x128_f8f6f4(1, x, 1, y, 0, sums, 0, 0, 0x7e7e7e7e, 0, 0, 0x80808080, false, false), vector<int, 16>)
#else
GEMM(gemm_f16, _Float16, float, f32_16x16x16_f16_w32_gfx12(x, y, sums), vector<_Float16, 8>)
GEMM(gemm_bf16, u16, float, f32_16x16x16_bf16_w32_gfx12(x, y, sums), vector<short, 8>)
GEMM(gemm_i8, i8, int, i32_16x16x16_iu8_w32_gfx12(true, x, true, y, sums, false), vector<int, 2>)
GEMM(gemm_fp8, u8, float, f32_16x16x16_fp8_fp8_w32_gfx12(x, y, sums), vector<int, 2>)
GEMM(gemm_bf8, u8, float, f32_16x16x16_bf8_bf8_w32_gfx12(x, y, sums), vector<int, 2>)
#endif
#else
#define GEMM(name, size, Input, Output, builtin, ...) \
    KERNEL name(Input const* a, Input const* b, Output* d, u32 n, u32 k) { \
        multiply<size, __VA_ARGS__>(a, b, d, n, k, [](auto x, auto y, auto sums) { return __builtin_amdgcn_mfma_##builtin(x, y, sums, 0, 0, 0); }); \
    }
GEMM(gemm_f32, 32, float, float, f32_32x32x2f32, float)
GEMM(gemm_f64, 16, double, double, f64_16x16x4f64, double)
#ifdef __gfx950__
GEMM(gemm_f16, 16, _Float16, float, f32_16x16x32_f16, vector<_Float16, 8>)
GEMM(gemm_bf16, 32, u16, float, f32_32x32x16_bf16, vector<__bf16, 8>)
GEMM(gemm_i8, 16, i8, int, i32_16x16x64_i8, vector<int, 4>)
#else
GEMM(gemm_f16, 16, _Float16, float, f32_16x16x16f16, vector<_Float16, 4>)
GEMM(gemm_bf16, 32, u16, float, f32_32x32x8bf16_1k, vector<short, 4>)
#ifdef __gfx90a__
GEMM(gemm_i8, 16, i8, int, i32_16x16x16i8, int)
#else
GEMM(gemm_i8, 16, i8, int, i32_16x16x32_i8, long)
#endif
#endif
#endif
