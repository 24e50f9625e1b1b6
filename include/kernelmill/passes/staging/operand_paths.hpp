// Chooses how an operand of a multiply reaches LDS, and so how it lies there.
#pragma once

#include <kernelmill/graph/kernel_graph.hpp>

#include <optional>

namespace kernelmill::detail {

/// One slot for operand a or b. `first` is the load that the operand comes from, or null; with `is_copy`, the operand
/// is just what that gives.
KERNELMILL_INLINE coord::ring ring_for_operand(kernel_graph& data, op::product const& product, bool is_a,
                                               op::load const* first, bool is_copy);

/// Whether the tensor allows loads straight to LDS, and the schedule wants them.
KERNELMILL_INLINE bool loads_directly(kernel_graph const& data, coord::tensor const& tensor);

/// The bytes of LDS that one lane fills in one direct load.
KERNELMILL_INLINE int direct_bytes_of(kernel_graph const& data);

/// One slot for a tile that lanes will read as it lies in its tensor, to compute an operand or its scales from. None
/// for a tensor that they had better load themselves.
KERNELMILL_INLINE std::optional<coord::ring> ring_for_source(kernel_graph& data, coord::tensor const& tensor, int along,
                                                             int k);

/// Likewise for a tile whose k is not contiguous. None unless the tensor mover can fill it.
KERNELMILL_INLINE std::optional<coord::ring> ring_to_transpose(kernel_graph& data, coord::tensor const& tensor,
                                                               int along, int k);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/staging/operand_paths.ipp>
#endif
