// NVIDIA GPUs, through the CUDA driver, which is opened at run time.
#pragma once

#include <kernelmill/runtime/driver.hpp>

namespace kernelmill::detail {

/// Throws if the driver is missing or cannot start, as it cannot without a GPU.
KERNELMILL_INLINE int count_cuda_devices();
KERNELMILL_INLINE std::shared_ptr<driver> open_cuda(int index);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/runtime/cuda/driver.ipp>
#endif
