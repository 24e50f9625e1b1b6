// Choices about the instructions of a kernel, and the order of its workgroups. Only the last four change a result.
#pragma once

#include <cstdint>

namespace kernelmill {

/// `coherent` goes past the caches that are not shared by the whole device. `streaming` is for what is touched once.
enum class cache_policy : std::uint8_t { usual, coherent, streaming };

/// What a failed `km::check` does.
enum class check_action : std::uint8_t { trap, memory_fault, off };

/// How the operands of contractions reach LDS: through registers; `direct`, by AMD's loads to LDS or NVIDIA's cp.async;
/// or by the tensor `mover`, TDM or TMA. An operand that is computed or misaligned always goes through registers.
enum class data_path : std::uint8_t { chosen, registers, direct, mover };

/// How block scales reach the lanes that need them: through LDS; each lane loads its own; or lanes load whole words
/// and exchange their bytes.
enum class scale_path : std::uint8_t { chosen, lds, direct, exchange };

/// Whether a contraction has only as many workgroups as run at once, which take one tile after another.
enum class persistence : std::uint8_t { chosen, off, on };

/// A part of a `schedule`.
struct code_options {
    /// For tensors that are not read by the tensor mover.
    cache_policy loads = cache_policy::usual;
    cache_policy stores = cache_policy::usual;
    /// The most bytes that one lane moves in one instruction, if an element is not larger: 1, 2, 4, 8 or 16.
    int widest_access = 16;
    /// A contraction's result changes its layout in LDS, so that its stores fill whole rows.
    bool store_through_lds = false;
    /// The order of a contraction's tiles: bands of so many along one side, each crossed in turn. 0 leaves it open.
    int band = 0;
    /// Hardware deals workgroups to so many chiplets in turn; each then gets neighbouring tiles. 0 leaves it open.
    int chiplets = 0;
    /// On AMD, a value that is the same in all work-items is stored through the scalar cache.
    bool scalar_stores = false;
    /// On AMD, the most global accesses, and the most LDS accesses, that a wave has unfinished; 0 for no limit.
    int most_in_flight = 0;
    /// On AMD, for debugging: each load, or each store, is awaited at once.
    bool wait_after_loads = false;
    bool wait_after_stores = false;
    check_action checks = check_action::trap;
    data_path operands = data_path::chosen;
    scale_path scales = scale_path::chosen;
    /// Where the target has them, an operand whose k is not contiguous is turned as it is read from LDS.
    bool transposing_reads = true;
    persistence persistent = persistence::chosen;
    /// The most persistent workgroups, so that other kernels have room; 0 for as many as run at once.
    int most_workgroups = 0;
    /// Where the target can, a contraction's result is stored by the tensor mover, while the next tile starts.
    bool mover_stores = true;
    /// Where the target can, a launch starts while the one before it on its stream is still ending, and waits for that
    /// one before it touches memory.
    bool dependent_launch = false;
    /// Lets gfx90a multiply f16 and bf16 with its faster instructions, which take subnormal operands and sums as zero.
    bool flush_subnormals = false;
    /// Lets a product of floats and the sum that takes it round once, together.
    bool fuse_multiply_adds = false;
    /// Lets a maximum or minimum of floats give the operand that is not NaN.
    bool ignore_nan = false;
    /// Lets a contraction of f32 use just the first 10 bits of each operand's fraction, where the matrix unit has such
    /// an instruction: NVIDIA's tf32, and gfx942's xf32.
    bool tf32 = false;

    constexpr bool operator==(code_options const&) const = default;
};

} // namespace kernelmill
