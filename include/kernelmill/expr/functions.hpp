// Functions of f32 values, from the few that GPUs compute. Those may treat a subnormal input as zero, so what is that
// small is scaled first. docs/language.md gives the error bounds.
#pragma once

#include <kernelmill/expr/formula.hpp>

namespace kernelmill::detail::math {

KERNELMILL_INLINE formula divide(formula dividend, formula divisor);
KERNELMILL_INLINE formula exp(formula x);
KERNELMILL_INLINE formula log2(formula x);
KERNELMILL_INLINE formula sqrt(formula x);
KERNELMILL_INLINE formula rsqrt(formula x);
KERNELMILL_INLINE formula tanh(formula x);
KERNELMILL_INLINE formula sigmoid(formula x);
KERNELMILL_INLINE formula gelu(formula x);

} // namespace kernelmill::detail::math

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/expr/functions.ipp>
#endif
