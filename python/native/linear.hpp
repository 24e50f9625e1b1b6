// The operator `linear`. km::gemm takes bare pointers to column-major matrices, so all shapes are checked here.
#pragma once

#include "call.hpp"

#include <kernelmill/blas/gemm.hpp>

namespace kernelmill::python {

struct gemm_matrix {
    tensor elements;
    /// The elements of a column are neighbours, and not those of a row.
    bool is_turned = false;
    std::int64_t leading = 0;
};

/// It is copied if BLAS has no layout for its strides.
inline gemm_matrix matrix_of(tensor const& given, bool may_be_turned) {
    tensor flat = given.as_rows();
    std::int64_t const rows = flat.extents[0], columns = flat.extents[1], down = flat.strides[0],
                       across = flat.strides[1];
    if (flat.count() == 0 || ((columns == 1 || across == 1) && (rows == 1 || down >= columns))) {
        return {std::move(flat), false, rows > 1 ? std::max(down, columns) : columns};
    }
    if (may_be_turned && (rows == 1 || down == 1) && across >= rows) {
        return {std::move(flat), true, across};
    }
    return {given.contiguous().as_rows(), false, columns};
}

struct gemm_scales {
    tensor elements;
    scale_mode mode = scale_mode::none;
};

/// Their type and shape tell the mode.
inline gemm_scales scales_of(tensor const& given, tensor const& scaled, element_type epilogue) {
    using enum scale_mode;
    if (!given) {
        return {};
    }
    std::int64_t const lines = scaled.extents[0];
    tensor const flat = given.rank() == 0 ? given : given.as_rows();
    auto const has_blocks = [&](element_type type, std::int64_t line_block, std::int64_t block) {
        return given.type == type && given.rank() > 1 &&
               flat.has_extents(
                   {detail::ceil_divide(lines, line_block), detail::ceil_divide(scaled.extents[1], block)});
    };
    if (given.type == epilogue && (given.count() == 1 || given.has_extents({lines}) || flat.has_extents({lines, 1}))) {
        return {given.contiguous(), given.count() == 1 ? single : vector};
    }
    if (has_blocks(element_type::f32, 1, 128)) {
        nb::object const by_block = given.source.attr("movedim")(-1, 0);
        return {tensor(given.name, by_block).contiguous(), block_128};
    }
    scale_mode const mode = has_blocks(element_type::f32, 128, 128) ? block_128x128
                            : has_blocks(element_type::e8m0, 1, 32) ? block_32
                            : has_blocks(element_type::e8m0, 1, 16) ? block_16
                            : has_blocks(element_type::e4m3, 1, 32) ? block_32_e4m3
                            : has_blocks(element_type::e4m3, 1, 16) ? block_16_e4m3
                                                                    : none;
    if (mode == none) {
        given.refuse(fmt::format("{} with one scale or one for each of the {} rows, f32 for blocks of 1 x 128 or 128 x "
                                 "128, or e8m0 or e4m3 for blocks of 1 x 16 or 1 x 32",
                                 name_of(epilogue), lines));
    }
    return {given.contiguous(), mode};
}

inline activation activation_named(std::string_view name) {
    static constexpr std::array<std::string_view, 6> names{"none", "relu", "gelu_tanh", "silu", "clamp", "sigmoid"};
    return enumerator_named<activation>("activation", names, name);
}

/// The rows of the weight are those of op(A), so that D's columns are the rows of the result.
inline void run_linear(call& now) {
    auto const [x_given, weight_given, bias_given, addend_given, x_scale, weight_scale, out_scale_given, activated, low,
                high, alpha, beta, out_dtype, with_preactivation, with_amax, schedule] = now.arguments<16>();
    tensor const weight("weight", weight_given), bias("bias", bias_given), addend("addend", addend_given),
        out_scale("out_scale", out_scale_given), y = now.next_output("y");
    gemm_matrix const b = matrix_of(tensor("x", x_given), true);
    std::int64_t const k = b.elements.extents[1];
    if (weight.rank() != 2 || weight.extents[1] != k) {
        weight.refuse(fmt::format("(n, {}), as the rows of x have that length", k));
    }
    gemm_matrix const a = matrix_of(weight, true);
    element_type const epilogue = weight.type == element_type::f64 || b.elements.type == element_type::f64
                                      ? element_type::f64
                                      : element_type::f32;
    if (bias && !bias.has_extents({weight.extents[0]})) {
        bias.refuse(fmt::format("({}), one for each row of the weight", weight.extents[0]));
    }
    if (addend && !addend.has_extents(y.extents)) {
        addend.refuse(fmt::format("({}), as the result is", listed(y.extents)));
    }
    if (out_scale && (out_scale.type != epilogue || out_scale.count() != 1)) {
        out_scale.refuse(fmt::format("one number of {}", name_of(epilogue)));
    }
    gemm_matrix const c = addend ? matrix_of(addend, false) : gemm_matrix{};
    tensor const dense_bias = bias && bias.strides[0] != 1 ? bias.contiguous() : bias;
    gemm_scales const scale_a = scales_of(tensor("weight_scale", weight_scale), a.elements, epilogue);
    gemm_scales const scale_b = scales_of(tensor("x_scale", x_scale), b.elements, epilogue);
    tensor const e = now.option<bool>(with_preactivation) ? now.next_output("preactivation") : tensor();
    tensor const amax = now.option<bool>(with_amax) ? now.next_output("amax") : tensor();

    auto const type_of = [](tensor const& given) { return given ? std::optional(given.type) : std::nullopt; };
    gemm_problem const problem{.m = weight.extents[0],
                               .n = b.elements.extents[0],
                               .k = k,
                               .transpose_a = !a.is_turned,
                               .transpose_b = b.is_turned,
                               .a_type = weight.type,
                               .b_type = b.elements.type,
                               .c_type = type_of(addend),
                               .d_type = y.type,
                               .bias_type = type_of(bias),
                               .lda = a.leading,
                               .ldb = b.leading,
                               .ldc = addend ? std::optional(c.leading) : std::nullopt,
                               .alpha = now.option<double>(alpha),
                               .beta = addend ? now.option<double>(beta) : 0,
                               .activation = activation_named(now.option<std::string_view>(activated)),
                               .scale_a = scale_a.mode,
                               .scale_b = scale_b.mode,
                               .clamp_low = nb::cast<double>(low),
                               .clamp_high = nb::cast<double>(high),
                               .e_type = type_of(e)};
    gemm_operands const operands{.a = now.place(a.elements),
                                 .b = now.place(b.elements),
                                 .c = now.place(c.elements),
                                 .d = now.place(y, true),
                                 .bias = now.place(dense_bias),
                                 .scale_a = now.place(scale_a.elements),
                                 .scale_b = now.place(scale_b.elements),
                                 .scale_d = now.place(out_scale),
                                 .e_output = now.place(e, true),
                                 .amax_d = now.place(amax, true)};
    now.run(gemm, prepare_gemm, gemm_options{now.schedule(schedule)}, problem, operands);
}

} // namespace kernelmill::python
