// Draws a token from each row of logits.
#pragma once

#include <kernelmill/generate/program.hpp>
#include <kernelmill/kernels/operand.hpp>
#include <kernelmill/runtime/device.hpp>
#include <kernelmill/runtime/stream.hpp>

namespace kernelmill {

struct sample_operands {
    /// (row, n), of f16, bf16 or f32.
    operand logits = {};
    /// i32 (row).
    operand tokens = {};
    /// u64 (row), added to the seed. A row's token then does not depend on its number, and a graph can be replayed
    /// with other seeds.
    operand seeds = {};
};

struct sample_options {
    std::uint64_t seed = 0;
    /// It divides the logits. With 0 the greatest is taken.
    double temperature = 1;
    /// If not 0, only so many of the greatest can be drawn. At most 1,024, or at least n.
    std::int64_t top_k = 0;
    /// Of those, only the fewest greatest whose probabilities add up to at least this share.
    double top_p = 1;
    kernelmill::stream stream = {};
    /// As for `km::on`. The `prepare_` twin tells how much a call needs.
    std::span<std::byte> workspace = {};
};

/// Every error comes before the first launch. It may be called from any thread.
KERNELMILL_INLINE void sample(device const& where, sample_operands const& operands, sample_options const& options = {});
/// Generates and loads the code that serves this call, and launches nothing.
KERNELMILL_INLINE program prepare_sample(device const& where, sample_operands const& operands,
                                         sample_options const& options = {});

} // namespace kernelmill

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/kernels/sample.ipp>
#endif
