// Matrix instructions as data: D[m][n] += A[m][k] B[k][n], with f32 sums.
#pragma once

#include <kernelmill/numeric/element_type.hpp>
#include <kernelmill/target/lane_layout.hpp>

#include <array>
#include <string_view>

namespace kernelmill::detail {

struct matrix_instruction {
    /// The axes of the layouts.
    static constexpr int axis_m = 0;
    static constexpr int axis_n = 1;
    static constexpr int axis_k = 2;

    /// The mnemonic, or its stem where the back end adds the shape.
    std::string_view name;
    element_type input = element_type::f32;
    int m = 1;
    int n = 1;
    int k = 1;
    /// One instruction can do several blocks along n, up to this extent.
    int widest_n = 1;
    /// Then it runs asynchronously, reads either order of axes, and `a` and `b` are empty.
    bool reads_lds = false;
    lane_layout a;
    lane_layout b;
    lane_layout d;

    /// The axis along which a lane holds neighbouring results.
    constexpr int vector_axis() const { return d.values.empty() ? axis_n : d.values[0].axis; }
};

/// A 16x16 MFMA. Layouts: AMD's matrix instruction calculator, and section 7.1 of the CDNA4 ISA guide.
constexpr matrix_instruction mfma_16x16(std::string_view name, element_type input, int k) {
    using axes = matrix_instruction;
    auto const operand = [k](int axis) {
        return lane_layout{{{16, axis, 1}, {4, axes::axis_k, k / 4}}, {{k / 4, axes::axis_k, 1}}};
    };
    lane_layout const d{{{16, axes::axis_n, 1}, {4, axes::axis_m, 4}}, {{4, axes::axis_m, 1}}};
    return {name, input, 16, 16, k, 16, false, operand(axes::axis_m), operand(axes::axis_n), d};
}

/// Layout: the PTX ISA, "Register Fragments" of wgmma.mma_async.m64nNk16.
constexpr matrix_instruction wgmma(element_type input) {
    using axes = matrix_instruction;
    lane_layout const d{{{4, axes::axis_n, 2}, {8, axes::axis_m, 1}, {4, axes::axis_m, 16}},
                        {{2, axes::axis_n, 1}, {2, axes::axis_m, 8}, {2, axes::axis_n, 8}}};
    return {"wgmma.mma_async.sync.aligned", input, 64, 16, 16, 256, true, {}, {}, d};
}

/// One multiply-add in each of 128 lanes is a matrix instruction too.
constexpr matrix_instruction multiply_add_8x16(std::string_view name, element_type input) {
    using axes = matrix_instruction;
    layout_digit const along_n{16, axes::axis_n, 1};
    layout_digit const along_m{8, axes::axis_m, 1};
    layout_digits const one{{1, axes::axis_k, 1}};
    return {name, input, 8, 16, 1, 16, false, {{{16}, along_m}, one}, {{along_n, {8}}, one}, {{along_n, along_m}, {}}};
}

// Each list has its fastest instructions first.

inline constexpr std::array gfx942_matrix_instructions{
    mfma_16x16("v_mfma_f32_16x16x16_f16", element_type::f16, 16),
    mfma_16x16("v_mfma_f32_16x16x16_bf16", element_type::bf16, 16),
    mfma_16x16("v_mfma_f32_16x16x4_f32", element_type::f32, 4),
};

inline constexpr std::array gfx950_matrix_instructions{
    mfma_16x16("v_mfma_f32_16x16x32_f16", element_type::f16, 32),
    mfma_16x16("v_mfma_f32_16x16x32_bf16", element_type::bf16, 32),
    gfx942_matrix_instructions[0],
    gfx942_matrix_instructions[1],
    gfx942_matrix_instructions[2],
};

inline constexpr std::array sm_90_matrix_instructions{
    wgmma(element_type::f16),
    wgmma(element_type::bf16),
    multiply_add_8x16("fma.rn.f32", element_type::f32),
};

} // namespace kernelmill::detail
