// The running sums along each row.
#pragma once

#include <kernelmill/generate/program.hpp>
#include <kernelmill/kernels/launch_options.hpp>
#include <kernelmill/kernels/operand.hpp>
#include <kernelmill/runtime/device.hpp>

namespace kernelmill {

/// Both are (row, n). The sums have the type of `y`, and at least 32 bits.
struct cumulative_sum_operands {
    operand x = {};
    operand y = {};
};

/// Every error comes before the first launch. It may be called from any thread.
KERNELMILL_INLINE void cumulative_sum(device const& where, cumulative_sum_operands const& operands,
                                      launch_options const& options = {});
/// Generates and loads the code that serves this call, and launches nothing.
KERNELMILL_INLINE program prepare_cumulative_sum(device const& where, cumulative_sum_operands const& operands,
                                                 launch_options const& options = {});

} // namespace kernelmill

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/kernels/cumulative_sum.ipp>
#endif
