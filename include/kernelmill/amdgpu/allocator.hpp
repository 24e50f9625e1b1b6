// Gives each group of cells its registers. Lifetimes are kept cell by cell, with their holes. Nothing is ever spilled.
#pragma once

#include <kernelmill/amdgpu/liveness.hpp>

namespace kernelmill::detail::amdgpu {

/// Takes as many registers as it needs: the caller compares `used` with what there is.
KERNELMILL_INLINE allocation allocate_registers(machine_code const& code, liveness const& live);

/// From here on, operands name registers.
KERNELMILL_INLINE void apply_allocation(machine_code& code, allocation const& chosen);

} // namespace kernelmill::detail::amdgpu

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/amdgpu/allocator.ipp>
#endif
