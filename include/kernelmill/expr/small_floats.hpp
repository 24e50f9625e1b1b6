// Conversions to and from the codes of the small floats, in arithmetic that every target has. Each gives the bits that
// the host's type gives.
#pragma once

#include <kernelmill/expr/formula.hpp>

namespace kernelmill::detail {

/// An i32, of an integer of 4 bits.
KERNELMILL_INLINE formula integer_of_code(formula code, element_type type);
/// An f32, which is exact.
KERNELMILL_INLINE formula value_of_code(formula code, element_type type);

/// From a number or a boolean, rounding once.
KERNELMILL_INLINE formula code_of_value(formula x, element_type type, bool saturates);

/// From an f32 and a u32.
KERNELMILL_INLINE formula stochastic_code(formula x, formula random_bits, element_type type);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/expr/small_floats.ipp>
#endif
