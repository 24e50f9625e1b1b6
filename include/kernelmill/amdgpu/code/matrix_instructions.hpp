// The instructions of the matrix unit. A target's `matrix_instructions` say which of these it has.
#pragma once

#include <kernelmill/amdgpu/code/vector_instructions.hpp>

namespace kernelmill::detail::amdgpu::op {

constexpr opcode matrix(std::string_view name, int cycles, hazard_class hazard = hazard_class::xdl, unsigned traits = 0,
                        std::string_view suffix = {}) {
    return {{name, name}, unit::matrix, 3, traits, cycles, cycles + 16, hazard, suffix};
}

constexpr opcode mixed(std::string_view name, int cycles, unsigned traits = 0) {
    return matrix(name, cycles, hazard_class::xdl, mixes_formats | traits);
}

/// The modifier says that both operands have signs.
constexpr opcode signed_wmma(std::string_view name) {
    return matrix(name, 32, hazard_class::xdl, 0, " neg_lo:[1,1,0]");
}

// Cycles: AMD's matrix instruction calculator, and the CDNA4 ISA guide. A WMMA's are those that give the longest gaps
// that the CDNA5 ISA guide or LLVM asks for after it. Where a name stands twice, the first is for an 8-bit operand.
// clang-format off
inline constexpr std::array multiplies{
    matrix("v_mfma_f64_16x16x4f64", 32, hazard_class::dgemm),
    matrix("v_mfma_f32_16x16x4f32", 32, hazard_class::sgemm),
    matrix("v_mfma_f32_16x16x16f16", 32),
    matrix("v_mfma_f32_16x16x16bf16_1k", 32),
    matrix("v_mfma_i32_16x16x16i8", 32),
    matrix("v_mfma_f64_16x16x4_f64", 32, hazard_class::dgemm),
    matrix("v_mfma_f32_16x16x4_f32", 32, hazard_class::sgemm),
    matrix("v_mfma_f32_16x16x8_xf32", 16),
    matrix("v_mfma_f32_16x16x16_f16", 16),
    matrix("v_mfma_f32_16x16x16_bf16", 16),
    matrix("v_mfma_i32_16x16x32_i8", 16),
    matrix("v_mfma_f32_16x16x32_fp8_fp8", 16), matrix("v_mfma_f32_16x16x32_fp8_bf8", 16),
    matrix("v_mfma_f32_16x16x32_bf8_fp8", 16), matrix("v_mfma_f32_16x16x32_bf8_bf8", 16),
    matrix("v_mfma_f32_16x16x32_f16", 16),
    matrix("v_mfma_f32_16x16x32_bf16", 16),
    matrix("v_mfma_f32_32x32x8_f16", 32), matrix("v_mfma_f32_32x32x8_bf16", 32),
    matrix("v_mfma_f32_32x32x16_f16", 32), matrix("v_mfma_f32_32x32x16_bf16", 32),
    matrix("v_mfma_i32_16x16x64_i8", 16),
    mixed("v_mfma_f32_16x16x128_f8f6f4", 32),
    mixed("v_mfma_f32_16x16x128_f8f6f4", 16),
    mixed("v_mfma_scale_f32_16x16x128_f8f6f4", 32, takes_scales),
    mixed("v_mfma_scale_f32_16x16x128_f8f6f4", 16, takes_scales),
    matrix("v_wmma_f32_16x16x4_f32", 16, hazard_class::sgemm),
    matrix("v_wmma_f32_16x16x16_f16", 16),
    matrix("v_wmma_f32_16x16x16_bf16", 16),
    signed_wmma("v_wmma_i32_16x16x16_iu8"),
    matrix("v_wmma_f32_16x16x16_fp8_fp8", 16), matrix("v_wmma_f32_16x16x16_fp8_bf8", 16),
    matrix("v_wmma_f32_16x16x16_bf8_fp8", 16), matrix("v_wmma_f32_16x16x16_bf8_bf8", 16),
    matrix("v_wmma_f32_16x16x32_f16", 16),
    matrix("v_wmma_f32_16x16x32_bf16", 16),
    signed_wmma("v_wmma_i32_16x16x64_iu8"),
    matrix("v_wmma_f32_16x16x64_fp8_fp8", 16), matrix("v_wmma_f32_16x16x64_fp8_bf8", 16),
    matrix("v_wmma_f32_16x16x64_bf8_fp8", 16), matrix("v_wmma_f32_16x16x64_bf8_bf8", 16),
    mixed("v_wmma_scale_f32_16x16x128_f8f6f4", 32, takes_scales),
    mixed("v_wmma_scale16_f32_16x16x128_f8f6f4", 32, takes_scales),
    v_fma_f32,
    v_fma_f64};
// clang-format on

} // namespace kernelmill::detail::amdgpu::op
