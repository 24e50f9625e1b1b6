// Has instructions read a register itself, and not a copy that was made in case it should change before they run.
#pragma once

#include <kernelmill/amdgpu/code/code.hpp>
#include <kernelmill/support/config.hpp>

namespace kernelmill::detail::amdgpu {

KERNELMILL_INLINE void forward_copies(machine_code& code);

} // namespace kernelmill::detail::amdgpu

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/amdgpu/scheduling/forward_copies.ipp>
#endif
