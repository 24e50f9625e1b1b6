// A tensor copy reads only rows that start on 16 bytes, and a matrix instruction that reads LDS takes most types only
// with k contiguous. A producer must move any other operand itself, at a fraction of the speed. Where the product reads
// such an operand many times, an earlier step copies it once, to rows that suit.
#pragma once

#include <kernelmill/generate/call.hpp>
#include <kernelmill/generate/step_plan.hpp>

namespace kernelmill::detail {

/// The rows of a copy start on a line of the cache.
inline constexpr int copied_row_alignment = 128;

/// The dimension that is contiguous in a copy of this operand of `sum`.
KERNELMILL_INLINE int inner_of_copy(definition const& source, target_info const& gpu, term::contraction const& sum,
                                    tensor_declaration const& operand);

/// The tensors that a call copies first. Allocates nothing.
KERNELMILL_INLINE tensor_set choose_copies(definition const& source, target_info const& gpu, schedule const& wanted,
                                           call const& values, extents_by_dimension const& extents);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/generate/operand_copies.ipp>
#endif
