// Matrix instructions as data: D[m][n] += A[m][k] B[k][n].
#pragma once

#include <kernelmill/layout/lane_layout.hpp>
#include <kernelmill/numeric/element_type.hpp>

#include <array>
#include <string_view>

namespace kernelmill::detail {

/// What is multiplied.
struct product_types {
    element_type a = element_type::f32;
    element_type b = a;
    /// How many places along k share a scale; 0 without scales.
    int block = 0;
    /// The same for scales that no instruction takes, a power of two. So many products are summed apart, and are
    /// scaled as they join the rest.
    int promoted = 0;

    constexpr element_type sum() const {
        return a == element_type::f64 ? a : a == element_type::i8 ? element_type::i32 : element_type::f32;
    }
    constexpr bool operator==(product_types const&) const = default;
};

/// One multiply-add in each of m times n lanes is a matrix instruction too.
enum class matrix_family : std::uint8_t { mfma, wmma, wgmma, mma, multiply_adds };

/// Layouts: AMD's matrix instruction calculator; section 7.1 of the CDNA4 ISA guide and 7.12 of the CDNA5 one; and the
/// PTX ISA, "Register Fragments" of wgmma.mma_async and "Matrix Fragments" of mma.m16n8k8, m16n8k16 and m16n8k32. Two
/// of those count as one here, for each warp of a wave.
struct matrix_instruction {
    /// The axes of the layouts.
    static constexpr int axis_m = 0;
    static constexpr int axis_n = 1;
    static constexpr int axis_k = 2;

    /// The mnemonic, or its stem where the back end adds the shape or the types.
    std::string_view name;
    matrix_family family{};
    /// A and B are any two of these.
    type_set inputs = 0;
    int k = 1;
    /// The lanes that share a row take turns along k, in runs of so many. Those of a packed operand are 32 long.
    int run = 1;
    /// It takes a scale for so many places along k; 0 if it takes none.
    int block = 0;
    int m = 16;
    int n = 16;
    /// One instruction can do several blocks along n, up to this extent.
    int widest_n = n;
    /// If not 0, it keeps fewer bits of a sum than f32 has, and is trusted with only so long a one.
    int trusted_depth = 0;
    /// It takes subnormal operands and sums as zero, whatever the float mode. Unless that is asked for, operands in its
    /// layout are widened and go through the target's instruction for f32.
    bool flushes = false;
    /// RDNA3's WMMA. Both halves of a wave hold all of an operand, and they take the rows of the result in turn. So the
    /// layouts here number the rows otherwise than the hardware does: its row 8a + 2b + c is their 8a + 4c + b. A
    /// lane's results are then neighbours in fours, and eight lanes still read eight neighbouring rows.
    bool repeats_operands = false;
    /// It drops the last 13 bits of an operand of f32, and so is used only on request.
    bool is_tf32 = false;

    /// Then it runs asynchronously, and only A may come from registers instead.
    constexpr bool reads_lds() const { return family == matrix_family::wgmma; }
    /// It reads LDS only with k contiguous, but lanes can read A the other way, a word at a time.
    constexpr bool lanes_transpose_a() const { return reads_lds() && is_tf32; }
    /// It has a block of 32 x 32. That does no more in a cycle than one of 16 x 16, but takes half the issue slots.
    constexpr bool is_large() const { return family == matrix_family::mfma && m == 32; }

    /// The warps of a wave that each have an mma of their own, on 16 rows. Each reads all of B.
    constexpr int separate_warps() const { return family == matrix_family::mma ? m / 16 : 1; }
    /// The rows of both operands that a wave reads from LDS for a tile of its own. An instruction that reads LDS itself
    /// reads B again for each block along m.
    template <class Number>
    constexpr Number rows_read(Number rows, Number columns) const {
        return reads_lds() ? rows / m * (m + columns) : rows + separate_warps() * columns;
    }
    constexpr bool is_double_mma() const { return family == matrix_family::mma && inputs == just(element_type::f64); }

    /// The axis along which a lane holds neighbouring results.
    constexpr int vector_axis() const { return family <= matrix_family::wmma ? axis_m : axis_n; }
    /// How many lanes share a row of an operand.
    constexpr int lanes_along_k() const {
        return family == matrix_family::mfma                        ? 64 / m
               : family == matrix_family::mma                       ? 4
               : family == matrix_family::wmma && !repeats_operands ? 2
                                                                    : 1;
    }
    /// Of A or B, in one lane.
    constexpr int operand_values() const { return k / lanes_along_k() * (family == matrix_family::mma ? 2 : 1); }
    constexpr int run_of(element_type input) const { return is_packed(input) ? 32 : run; }

    /// Of A along `axis_m`, or of B along `axis_n`, for `depth` places along k in runs of `length`. That of a wgmma has
    /// runs of one word.
    constexpr lane_layout operand_layout(int axis, int length, int depth) const {
        if (family == matrix_family::wgmma) {
            layout_digits const lanes{{4, axis_k, k / 8}, {8, axis_m, 1}, {4, axis_m, 16}};
            return {lanes, is_tf32 ? layout_digits{{2, axis_m, 8}, {depth / 4, axis_k, 4}}
                                   : layout_digits{{2, axis_k, 1}, {2, axis_m, 8}, {depth / 8, axis_k, 8}}};
        }
        if (is_double_mma()) {
            // The hardware's two places along k are 4 apart. With neighbours instead, a lane reads 16 bytes at once.
            return {{{4, axis_k, 2}, {8, axis, 1}, axis == axis_m ? layout_digit{4, axis, 16} : layout_digit{4}},
                    {{2, axis_k, 1}, {2, axis, 8}}};
        }
        if (family == matrix_family::mma) {
            layout_digit const rows{2, axis, 8};
            layout_digit const halves{2, axis_k, k / 2};
            layout_digits values{{run, axis_k, 1}, axis == axis_m ? rows : halves, axis == axis_m ? halves : rows};
            if (depth > k) {
                values.push_back({depth / k, axis_k, k});
            }
            return {{{4, axis_k, run}, {8, axis, 1}}, values};
        }
        layout_digits values{{length, axis_k, 1}};
        if (int const turn = length * lanes_along_k(); depth > turn) {
            values.push_back({depth / turn, axis_k, turn});
        }
        if (family == matrix_family::multiply_adds) {
            return {{axis == axis_n ? layout_digit{n, axis, 1} : layout_digit{n},
                     axis == axis_m ? layout_digit{m, axis, 1} : layout_digit{m}},
                    values};
        }
        if (repeats_operands) {
            return {axis == axis_m ? layout_digits{{2, axis, 4}, {4, axis, 1}, {2, axis, 8}, {2}}
                                   : layout_digits{{n, axis, 1}, {2}},
                    values};
        }
        return {{{m, axis, 1}, {lanes_along_k(), axis_k, length}}, values};
    }

    constexpr lane_layout accumulator_layout() const {
        switch (family) {
        case matrix_family::mfma: {
            if (is_large()) {
                return {{{32, axis_n, 1}, {2, axis_m, 4}}, {{4, axis_m, 1}, {4, axis_m, 8}}};
            }
            int const rows = inputs == just(element_type::f64) ? 1 : 4;
            return {{{16, axis_n, 1}, {4, axis_m, rows}}, {{4, axis_m, 4 / rows}}};
        }
        case matrix_family::wmma:
            return repeats_operands ? lane_layout{{{16, axis_n, 1}, {2, axis_m, 4}}, {{4, axis_m, 1}, {2, axis_m, 8}}}
                                    : lane_layout{{{16, axis_n, 1}, {2, axis_m, 8}}, {{8, axis_m, 1}}};
        case matrix_family::wgmma:
            return {{{4, axis_n, 2}, {8, axis_m, 1}, {4, axis_m, 16}},
                    {{2, axis_n, 1}, {2, axis_m, 8}, {n / 8, axis_n, 8}}};
        case matrix_family::mma:
            return {separate_warps() > 1 ? layout_digits{{4, axis_n, 2}, {8, axis_m, 1}, {4, axis_m, 16}}
                                         : layout_digits{{4, axis_n, 2}, {8, axis_m, 1}},
                    {{2, axis_n, 1}, {2, axis_m, 8}, {2, axis_n, 8}}};
        default: return {{{n, axis_n, 1}, {m, axis_m, 1}}, {}};
        }
    }
    constexpr int accumulator_values() const { return count_of(accumulator_layout().values); }
};

namespace matrix_rows {

using enum element_type;
using enum matrix_family;

inline constexpr type_set fnuz = just(e4m3fnuz) | just(e5m2fnuz);
inline constexpr type_set fp8 = just(e4m3) | just(e5m2);
inline constexpr type_set narrow = fp8 | just(e2m3) | just(e3m2) | just(e2m1);

/// Each lane has one run.
constexpr matrix_instruction plain_mfma(std::string_view name, type_set inputs, int k) {
    return {name, mfma, inputs, k, k / 4};
}

constexpr matrix_instruction large_mfma(std::string_view name, element_type input, int k) {
    return {name, mfma, just(input), k, k / 2, 0, 32, 32};
}

constexpr matrix_instruction flushing(matrix_instruction unit) {
    unit.flushes = true;
    return unit;
}

constexpr matrix_instruction in_tf32(matrix_instruction unit) {
    unit.is_tf32 = true;
    return unit;
}

constexpr matrix_instruction hopper(type_set inputs, int k, int widest_n = 256, int trusted_depth = 0) {
    return {"wgmma.mma_async.sync.aligned", wgmma, inputs, k, k, 0, 64, 16, widest_n, trusted_depth};
}

/// For a side of 8 alone. Every longer one is a multiple of 16, as the copies and stores around it need.
constexpr matrix_instruction narrowest(matrix_instruction unit) {
    unit.n = unit.widest_n = 8;
    return unit;
}

// Each list has its fastest instructions first.

/// Its instructions on f16 and on bf16 all flush, and those on f32 and f64 do not (MIOpen's "MI200 MFMA behavior
/// specifics", and PyTorch's notes on numerical accuracy).
inline constexpr std::array gfx90a{
    plain_mfma("v_mfma_f64_16x16x4f64", just(f64), 4),
    plain_mfma("v_mfma_f32_16x16x4f32", just(f32), 4),
    flushing(plain_mfma("v_mfma_f32_16x16x16f16", just(f16), 16)),
    flushing(plain_mfma("v_mfma_f32_16x16x16bf16_1k", just(bf16), 16)),
    plain_mfma("v_mfma_i32_16x16x16i8", just(i8), 16),
};

inline constexpr std::array gfx942{
    in_tf32(plain_mfma("v_mfma_f32_16x16x8_xf32", just(f32), 8)),
    plain_mfma("v_mfma_f64_16x16x4_f64", just(f64), 4),
    plain_mfma("v_mfma_f32_16x16x4_f32", just(f32), 4),
    plain_mfma("v_mfma_f32_16x16x16_f16", just(f16), 16),
    plain_mfma("v_mfma_f32_16x16x16_bf16", just(bf16), 16),
    plain_mfma("v_mfma_i32_16x16x32_i8", just(i8), 32),
    plain_mfma("v_mfma_f32_16x16x32", fnuz, 32),
    large_mfma("v_mfma_f32_32x32x8_f16", f16, 8),
    large_mfma("v_mfma_f32_32x32x8_bf16", bf16, 8),
};

inline constexpr std::array gfx950{
    plain_mfma("v_mfma_f32_16x16x32_f16", just(f16), 32),
    plain_mfma("v_mfma_f32_16x16x32_bf16", just(bf16), 32),
    plain_mfma("v_mfma_i32_16x16x64_i8", just(i8), 64),
    matrix_instruction{"v_mfma_f32_16x16x128_f8f6f4", mfma, narrow, 128, 16},
    matrix_instruction{"v_mfma_scale_f32_16x16x128_f8f6f4", mfma, narrow, 128, 16, 32},
    gfx942[1],
    gfx942[2],
    gfx942[3],
    gfx942[4],
    gfx942[5],
    plain_mfma("v_mfma_f32_16x16x32", fp8, 32),
    large_mfma("v_mfma_f32_32x32x16_f16", f16, 16),
    large_mfma("v_mfma_f32_32x32x16_bf16", bf16, 16),
};

inline constexpr std::array gfx120x{
    matrix_instruction{"v_fma_f64", multiply_adds, just(f64), 1, 1, 0, 4, 8},
    matrix_instruction{"v_fma_f32", multiply_adds, just(f32), 1, 1, 0, 4, 8},
    matrix_instruction{"v_wmma_f32_16x16x16_f16", wmma, just(f16), 16, 4},
    matrix_instruction{"v_wmma_f32_16x16x16_bf16", wmma, just(bf16), 16, 4},
    matrix_instruction{"v_wmma_i32_16x16x16_iu8", wmma, just(i8), 16, 8},
    matrix_instruction{"v_wmma_f32_16x16x16", wmma, fp8, 16, 8},
};

constexpr matrix_instruction repeating(matrix_instruction unit) {
    unit.run = unit.k;
    unit.repeats_operands = true;
    return unit;
}

inline constexpr std::array gfx11{gfx120x[0], gfx120x[1], repeating(gfx120x[2]), repeating(gfx120x[3]),
                                  repeating(gfx120x[4])};

/// Sources differ on how 6- and 4-bit operands lie without scales, so those take scales of 1.
inline constexpr std::array gfx1250{
    gfx120x[0],
    matrix_instruction{"v_wmma_f32_16x16x4_f32", wmma, just(f32), 4, 2},
    matrix_instruction{"v_wmma_f32_16x16x32_f16", wmma, just(f16), 32, 8},
    matrix_instruction{"v_wmma_f32_16x16x32_bf16", wmma, just(bf16), 32, 8},
    matrix_instruction{"v_wmma_i32_16x16x64_iu8", wmma, just(i8), 64, 8},
    matrix_instruction{"v_wmma_f32_16x16x64", wmma, fp8, 64, 8},
    matrix_instruction{"v_wmma_scale_f32_16x16x128_f8f6f4", wmma, narrow, 128, 16, 32},
    matrix_instruction{"v_wmma_scale16_f32_16x16x128_f8f6f4", wmma, narrow, 128, 16, 16},
};

/// The DeepSeek-V3 report (3.3.2) finds about 14 bits in Hopper's sums of 8-bit floats, and adds them up in f32 after
/// each 128 products.
inline constexpr std::array sm_90{
    matrix_instruction{"mma.sync.aligned", mma, just(f64), 8, 2, 0, 64, 16},
    in_tf32(hopper(just(f32), 8)),
    matrix_instruction{"fma.rn.f64", multiply_adds, just(f64), 1, 1, 0, 8, 16},
    matrix_instruction{"fma.rn.f32", multiply_adds, just(f32), 1, 1, 0, 8, 16},
    hopper(just(f16), 16),
    hopper(just(bf16), 16),
    hopper(just(i8), 32),
    hopper(fp8, 32, 128, 128),
    narrowest(hopper(just(f16), 16)),
    narrowest(hopper(just(bf16), 16)),
};

constexpr matrix_instruction ampere(type_set inputs, int k, int trusted_depth = 0) {
    return {"mma.sync.aligned", mma, inputs, k, k / 8, 0, 16, 16, 16, trusted_depth};
}
inline constexpr std::array sm_80{
    in_tf32(ampere(just(f32), 8)),
    matrix_instruction{"fma.rn.f64", multiply_adds, just(f64), 1, 1, 0, 4, 8},
    matrix_instruction{"fma.rn.f32", multiply_adds, just(f32), 1, 1, 0, 4, 8},
    ampere(just(f16), 16),
    ampere(just(bf16), 16),
    ampere(just(i8), 32),
};
/// Its sums of 8-bit floats are as short as Hopper's (SageAttention2, 3.4).
inline constexpr std::array sm_89{sm_80[0], sm_80[1], sm_80[2], sm_80[3], sm_80[4], sm_80[5], ampere(fp8, 32, 64)};

} // namespace matrix_rows

/// What AMD's mnemonics for 8-bit floats end with; empty for any other instruction.
constexpr std::string_view input_suffix(matrix_instruction const& unit, product_types types) {
    auto const is_bf8 = [](element_type type) { return type == element_type::e5m2 || type == element_type::e5m2fnuz; };
    if (unit.inputs != matrix_rows::fp8 && unit.inputs != matrix_rows::fnuz) {
        return {};
    }
    return is_bf8(types.a) ? (is_bf8(types.b) ? "_bf8_bf8" : "_bf8_fp8") : is_bf8(types.b) ? "_fp8_bf8" : "_fp8_fp8";
}

} // namespace kernelmill::detail
