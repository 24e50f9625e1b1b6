// The order in memory in which each lane of a scaled matrix instruction finds four of its scales in one word.
#pragma once

#include <cstdint>

namespace kernelmill::detail {

/// Scales lie in panels of so many rows and blocks. Rows and blocks are padded to whole panels.
inline constexpr int scale_panel_rows = 32;
inline constexpr int scale_panel_blocks = 8;

/// `pitch` is the blocks of a padded row. It is the order that AITER's kernels take.
constexpr std::int64_t swizzled_scale_place(std::int64_t row, std::int64_t block, std::int64_t pitch) {
    return row / 32 * 32 * pitch + block / 8 * 256 + block % 4 * 64 + row % 16 * 4 + block / 4 % 2 * 2 + row / 16 % 2;
}

} // namespace kernelmill::detail
