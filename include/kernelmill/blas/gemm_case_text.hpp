// A GEMM's case as text, such as "4096x512x1024 TN a=e2m1 b=e2m1 d=bf16 scale_a=block_32 scale_b=block_32".
#pragma once

#include <kernelmill/blas/gemm_call.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE std::string gemm_case_text(gemm_case const& which);
/// The sizes and the transposes come first, and the rest in any order.
KERNELMILL_INLINE gemm_case parse_gemm_case(std::string_view text);

/// As the tuning file has it.
inline constexpr auto spell_gemm_case = [](std::string_view text) { return gemm_case_text(parse_gemm_case(text)); };

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/blas/gemm_case_text.ipp>
#endif
