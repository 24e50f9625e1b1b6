// The limits of a definition and of a call.
#pragma once

#include <cstddef>
#include <cstdint>

namespace kernelmill::detail {

inline constexpr std::size_t most_name_bytes = 63;
inline constexpr std::size_t most_axes = 8;
inline constexpr std::size_t most_indexed_axes = 3;
inline constexpr std::size_t most_dimensions = 16;
inline constexpr std::size_t most_tensors = 32;
inline constexpr std::size_t most_scalars = 64;
inline constexpr std::size_t most_contractions = 8;
/// Each has a loop that computes its operand from the tensors again.
inline constexpr std::size_t most_reductions = 32;
inline constexpr std::size_t most_terms = 2048;
inline constexpr std::size_t most_variables = 256;
inline constexpr std::size_t most_statements = 2048;
inline constexpr std::size_t most_nesting = 32;
inline constexpr int most_unroll = 256;
/// Of statements, when each loop is unrolled as it asks.
inline constexpr std::int64_t most_unrolled_statements = 8192;
inline constexpr int most_tile = 1 << 16;
inline constexpr int most_padding = 1024;
inline constexpr int longest_block = 256;

/// A tensor's blocks have any size up to this. Those that are reduced have a power of two up to `longest_block`.
inline constexpr int longest_tensor_block = 1 << 24;
constexpr bool is_block_size(std::int64_t size) { return size >= 2 && size <= longest_tensor_block; }
constexpr bool is_reducible_block(std::int64_t size) {
    return size >= 2 && size <= longest_block && (size & (size - 1)) == 0;
}
inline constexpr std::int64_t most_extent = (std::int64_t{1} << 31U) - 1;

/// Names may not hold these.
constexpr bool is_control(char letter) { return static_cast<unsigned char>(letter) < ' ' || letter == '\x7f'; }

} // namespace kernelmill::detail
