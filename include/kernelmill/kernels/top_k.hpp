// The greatest elements of each row, in falling order.
#pragma once

#include <kernelmill/generate/program.hpp>
#include <kernelmill/kernels/launch_options.hpp>
#include <kernelmill/kernels/sequence.hpp>

namespace kernelmill {

/// NaN is the greatest of all, and of equal elements the one with the lower index.
struct top_k_operands {
    /// (row, n), of at most 32 bits.
    operand x = {};
    /// (row, k), of the type of `x` and of i32. k is at most 1,024, and at most n.
    operand values = {};
    operand indices = {};
};

/// Every error comes before the first launch. It may be called from any thread.
KERNELMILL_INLINE void top_k(device const& where, top_k_operands const& operands, launch_options const& options = {});
/// Generates and loads the code that serves this call, and launches nothing.
KERNELMILL_INLINE program prepare_top_k(device const& where, top_k_operands const& operands,
                                        launch_options const& options = {});

namespace detail {
inline constexpr std::int64_t most_top_k = 1024;

KERNELMILL_INLINE void add_top_k(launch_sequence& launches, view_data const& x, view_data const& values,
                                 view_data const& indices);
} // namespace detail

} // namespace kernelmill

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/kernels/top_k.ipp>
#endif
