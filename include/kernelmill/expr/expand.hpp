// What each of the users' functions and conversions is, as an expression.
#pragma once

#include <kernelmill/expr/formula.hpp>
#include <kernelmill/expr/function.hpp>
#include <kernelmill/support/lean_vector.hpp>

namespace kernelmill::detail {

/// The operands' types follow `rule_of(which)`. `wanted` is the type of the result.
KERNELMILL_INLINE formula expand_function(function which, lean_vector<formula> const& operands, element_type wanted);

/// The operand has the `code_type` of `from`, and the result that of `wanted`.
KERNELMILL_INLINE formula expand_conversion(conversion how, formula operand, element_type from, element_type wanted);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/expr/expand.ipp>
#endif
