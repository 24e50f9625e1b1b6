// Functions of f32 and f64 values, from the few approximations that GPUs compute. docs/expressions.md gives the error
// bounds.
#pragma once

#include <kernelmill/expr/formula.hpp>

namespace kernelmill::detail {

namespace f32_math {

KERNELMILL_INLINE formula divide(formula dividend, formula divisor);
KERNELMILL_INLINE formula exp(formula x);
KERNELMILL_INLINE formula exp2(formula x);
KERNELMILL_INLINE formula log2(formula x);
KERNELMILL_INLINE formula sqrt(formula x);
KERNELMILL_INLINE formula rsqrt(formula x);
KERNELMILL_INLINE formula tanh(formula x);
KERNELMILL_INLINE formula sigmoid(formula x);
KERNELMILL_INLINE formula gelu(formula x);

} // namespace f32_math

namespace f64_math {

KERNELMILL_INLINE formula divide(formula dividend, formula divisor);
KERNELMILL_INLINE formula exp(formula x);
KERNELMILL_INLINE formula exp2(formula x);
KERNELMILL_INLINE formula log2(formula x);
KERNELMILL_INLINE formula sqrt(formula x);
KERNELMILL_INLINE formula rsqrt(formula x);
KERNELMILL_INLINE formula tanh(formula x);
KERNELMILL_INLINE formula sigmoid(formula x);
KERNELMILL_INLINE formula gelu(formula x);

} // namespace f64_math

/// These take either type.
namespace real_math {
KERNELMILL_INLINE formula sin(formula x);
KERNELMILL_INLINE formula cos(formula x);
KERNELMILL_INLINE formula erf(formula x);
KERNELMILL_INLINE formula pow(formula base, formula exponent);
} // namespace real_math

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/expr/f32_functions.ipp>
#include <kernelmill/expr/f64_functions.ipp>
#include <kernelmill/expr/real_functions.ipp>
#endif
