// What keeps NVIDIA's assembler from spilling. Told the size of a workgroup, it spills a few registers to fit one more
// on a compute unit. Told how many are to fit, it starts loads as early as its registers allow, and a little earlier.
#pragma once

#include <kernelmill/graph/kernel_graph.hpp>
#include <kernelmill/ptx/backend.hpp>

namespace kernelmill::detail::ptx {

KERNELMILL_INLINE launch_bounds bounds_of(kernel_graph const& data);

/// Whether the fragments of this slice of a multiply are the last that fit in the registers together.
KERNELMILL_INLINE bool fills_registers(kernel_graph const& data, op::multiply_fragments const& product);

} // namespace kernelmill::detail::ptx

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/ptx/occupancy.ipp>
#endif
