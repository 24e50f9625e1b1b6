// The emitter of matrix instructions. It is a free function, so that a kernel with no contraction does not link it.
#pragma once

#include <kernelmill/amdgpu/backend.hpp>
#include <kernelmill/emit/fragments.hpp>

namespace kernelmill::detail::amdgpu {

/// sums += a b for each, in place. The sums are a whole group of accumulators; a and b are parts of allocated groups.
KERNELMILL_INLINE void emit_matrix_multiply(backend& target, matrix_instruction const& shape, product_types types,
                                            std::span<fragment_product const> products);

/// Each block of sums starts afresh in other registers, which are then scaled and added to it.
KERNELMILL_INLINE void emit_promoted_multiply(emitter& out, backend& target,
                                              detail::op::multiply_fragments const& product);

} // namespace kernelmill::detail::amdgpu

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/amdgpu/selection/multiply.ipp>
#endif
