#include <kernelmill/blas/gemm_definition.hpp>
#include <kernelmill/blas/gemm_layout.hpp>
#include <kernelmill/define/functions.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE element_type multiplied_type(factor_kind const& own, factor_kind const& other) {
    using enum element_type;
    if (own.type == other.type || (is_small_float(own.type) && is_small_float(other.type))) {
        return own.type;
    }
    auto const [narrow, wide] = bits_of(own.type) < bits_of(other.type) ? std::pair{own, other} : std::pair{other, own};
    // Both floats of 16 bits hold every value of 8 bits or fewer, but only bf16 has the range of a block scale.
    bool const fits =
        bits_of(narrow.type) <= 8 && (wide.type == bf16 || (wide.type == f16 && scale_block(narrow.scales) == 0));
    return fits || wide.type == f64 ? wide.type : f32;
}

/// `line` is m for A, and n for B.
inline dynamic::value gemm_factor(dynamic& kernel, std::string const& name, factor_kind const& own,
                                  factor_kind const& other, dynamic::dimension const& line, bool k_is_contiguous) {
    auto const k = dynamic::dim("k");
    auto const batch = dynamic::dim("batch");
    auto values = kernel.tensor(name, own.type, {batch, k_is_contiguous ? line : k, k_is_contiguous ? k : line});
    if (int const block = scale_block(own.scales); block != 0) {
        values = scaled(values, kernel.tensor("scale_" + name, element_type::e8m0, {batch, line, blocks(block, k)}));
    }
    element_type const multiplied = multiplied_type(own, other);
    return multiplied == own.type ? values : cast(multiplied, values);
}

KERNELMILL_INLINE dynamic define_gemm(gemm_kind const& kind) {
    element_type const wide = epilogue_type(kind.a.type, kind.b.type, kind.d);
    dynamic kernel("gemm");
    auto const m = dynamic::dim("m");
    auto const n = dynamic::dim("n");
    auto const batch = dynamic::dim("batch");
    auto const a = gemm_factor(kernel, "a", kind.a, kind.b, m, kind.a.transposed);
    auto const b = gemm_factor(kernel, "b", kind.b, kind.a, n, !kind.b.transposed);
    auto const product = cast(wide, contract(sum_type(kind.a.type, kind.b.type), a, b, dynamic::dim("k")));

    auto factor = kernel.scalar("alpha", wide);
    for (auto const& [name, mode, line] : {std::tuple{"scale_a", kind.a.scales, m}, {"scale_b", kind.b.scales, n}}) {
        if (mode == scale_mode::single) {
            factor = factor * kernel.tensor(name, wide, {});
        } else if (mode == scale_mode::vector) {
            factor = factor * kernel.tensor(name, wide, {line});
        }
    }
    auto result = factor * product;
    if (kind.c) {
        auto const c = cast(wide, kernel.tensor("c", *kind.c, {batch, n, m}));
        auto const beta = kernel.scalar("beta", wide);
        result = result + (kind.scales_c ? beta * kernel.tensor("scale_c", wide, {}) : beta) * c;
    }
    if (kind.bias) {
        result = result + cast(wide, kernel.tensor("bias", *kind.bias, {m}));
    }
    switch (kind.last_step) {
    case activation::none: break;
    case activation::relu: result = relu(result); break;
    case activation::gelu: result = gelu(result); break;
    }
    if (kind.scales_d) {
        result = result * kernel.tensor("scale_d", wide, {});
    }
    kernel.store(kernel.tensor("d", kind.d, {batch, n, m}),
                 bits_of(kind.d) == 8 ? saturating_cast(kind.d, result) : cast(kind.d, result));
    return kernel;
}

} // namespace kernelmill::detail
