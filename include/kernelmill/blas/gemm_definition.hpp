// The GEMM, written in the public language.
#pragma once

#include <kernelmill/blas/gemm_problem.hpp>
#include <kernelmill/define/building/dynamic.hpp>

#include <compare>

namespace kernelmill::detail {

/// op(A) or op(B).
struct factor_kind {
    element_type type{};
    bool transposed = false;
    scale_mode scales = scale_mode::none;

    auto operator<=>(factor_kind const&) const = default;
};

/// All that a GEMM's definition depends on.
struct gemm_kind {
    factor_kind a;
    factor_kind b;
    element_type d{};
    activation last_step{};
    /// Absent if they are not read.
    std::optional<element_type> c = {};
    std::optional<element_type> bias = {};
    bool scales_c = false;
    bool scales_d = false;
    bool bias_for_each_matrix = false;
    bool alpha_vector = false;
    /// At most one of the two.
    std::optional<element_type> e_output = {};
    std::optional<element_type> e_input = {};
    std::optional<element_type> bias_gradient = {};
    bias_source gradient_source{};
    /// Several matrices share the bias, so its gradient is summed over them too.
    bool shared_bias_gradient = false;
    bool amax_d = false;

    auto operator<=>(gemm_kind const&) const = default;
};

/// What goes to the matrix instruction: small floats as they are, and any other pair in a type that holds both.
KERNELMILL_INLINE element_type multiplied_type(factor_kind const& own, factor_kind const& other);

KERNELMILL_INLINE dynamic define_gemm(gemm_kind const& kind);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/blas/gemm_definition.ipp>
#endif
