// The emulator as a device.
#pragma once

#include <kernelmill/emulator/code_object.hpp>
#include <kernelmill/runtime/driver.hpp>

namespace kernelmill::detail {

/// Each has a memory of its own. A launch runs to its end before it returns, and throws what the emulator finds.
KERNELMILL_INLINE std::shared_ptr<driver> open_emulator(target gpu, emulator::launch_options const& options = {});

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/runtime/emulated/driver.ipp>
#endif
