// The meaning of each kind of expression, on the host.
#pragma once

#include <kernelmill/expr/kinds.hpp>

#include <array>

namespace kernelmill::detail {

constexpr std::uint64_t largest(value_type type) {
    return type == value_type::boolean ? 1 : ~0ULL >> (64 - 8 * bytes_of(type));
}

/// The bits of `node`, which is not a leaf, from those of its operands, the first of which has `operand_type`.
/// Dividing by zero gives zero.
KERNELMILL_INLINE std::uint64_t evaluate(expr_node const& node, value_type operand_type,
                                         std::array<std::uint64_t, 3> const& operands);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/expr/evaluate.ipp>
#endif
