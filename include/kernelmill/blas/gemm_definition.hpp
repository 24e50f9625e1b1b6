// The GEMM, written in the public language.
#pragma once

#include <kernelmill/blas/gemm_problem.hpp>
#include <kernelmill/define/dynamic.hpp>

namespace kernelmill::detail {

/// op(A) or op(B).
struct factor_kind {
    element_type type{};
    bool transposed = false;
    scale_mode scales = scale_mode::none;

    bool operator==(factor_kind const&) const = default;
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

    bool operator==(gemm_kind const&) const = default;
};

/// What goes to the matrix instruction: small floats as they are, and any other pair in a type that holds both.
KERNELMILL_INLINE element_type multiplied_type(factor_kind const& own, factor_kind const& other);

KERNELMILL_INLINE dynamic define_gemm(gemm_kind const& kind);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/blas/gemm_definition.ipp>
#endif
