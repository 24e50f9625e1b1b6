// Makes a kernel callable on a device.
#pragma once

#include <kernelmill/generate/generate_program.hpp>
#include <kernelmill/runtime/executable.hpp>

namespace kernelmill {

/// Generates nothing yet, but throws for a schedule that the device cannot run.
template <std::same_as<dynamic> Kernel>
executable compile(Kernel const& kernel, device const& where, schedule const& wanted = {}) {
    return {detail::definition_of(kernel), detail::generate_any_program, where, wanted};
}

} // namespace kernelmill
