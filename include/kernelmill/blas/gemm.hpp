// The ready-made GEMM.
#pragma once

#include <kernelmill/blas/gemm_problem.hpp>
#include <kernelmill/runtime/executable.hpp>

namespace kernelmill {

struct gemm_options {
    /// Over the dimensions "m", "n", "k" and "batch". If it is left out whole, a tuned one is used where there is one.
    kernelmill::schedule schedule = {};
    kernelmill::stream stream = {};
    /// As for `km::on`. `prepare_gemm` tells how much a call needs.
    std::span<std::byte> workspace = {};
};

/// Sums in f32, f64 or i32, and rounds once, to D's type. The code is generated on first use and kept with the device;
/// once its stream has enough workspace, a call neither allocates nor waits. Every error comes before the launch. It
/// may be called from any thread.
KERNELMILL_INLINE void gemm(device const& where, gemm_problem const& problem, gemm_operands const& operands,
                            gemm_options const& options = {});

/// Generates and loads the code that serves this call, and launches nothing.
KERNELMILL_INLINE program prepare_gemm(device const& where, gemm_problem const& problem, gemm_operands const& operands,
                                       gemm_options const& options = {});

namespace detail {

/// Of the kernel that serves this call, over all sizes and alignments.
KERNELMILL_INLINE generation_statistics gemm_statistics(device const& where, gemm_problem const& problem,
                                                        gemm_operands const& operands, schedule const& wanted);

/// Needs no device. The operands are pointers, which matter only for their alignment and overlap.
KERNELMILL_INLINE launch_plan plan_gemm(target gpu, gemm_problem const& problem, gemm_operands const& operands,
                                        schedule const& wanted, driver const* user = nullptr);

} // namespace detail
} // namespace kernelmill

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/blas/gemm.ipp>
#endif
