// The rules that keep integer expressions in a normal form: a sum of terms, with those that differ between lanes first
// and the constant last. Addresses that differ only by a constant then share all else.
#pragma once

#include <kernelmill/expr/pool.hpp>

namespace kernelmill::detail {

/// An expression with the value of `pool.operation(kind, type, operands)` for every input.
KERNELMILL_INLINE expr simplified(expr_pool& pool, expr_kind kind, value_type type, expr_operands operands);

struct constant_split {
    expr rest;
    std::uint64_t constant = 0;
};

KERNELMILL_INLINE constant_split split_constant(expr_pool& pool, expr sum);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/expr/simplify.ipp>
#endif
