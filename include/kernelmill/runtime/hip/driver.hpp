// AMD GPUs, through the HIP runtime's module API.
#pragma once

#include <kernelmill/runtime/driver.hpp>

namespace kernelmill::detail {

/// Throws if the runtime cannot start, as it cannot without a GPU.
KERNELMILL_INLINE int count_hip_devices();
KERNELMILL_INLINE std::shared_ptr<driver> open_hip(int index);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/runtime/hip/driver.ipp>
#endif
