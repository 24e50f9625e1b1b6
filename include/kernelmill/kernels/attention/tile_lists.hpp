// Two small kernels that find, for each tile of queries, the tiles of keys that a user's mask leaves it.
//
// The first counts what is seen of each tile, and gives it a state. The second sorts each row of states into a list:
// the count of partly seen tiles, the count of all that are seen, and then those tiles, the partly seen ones first.
#pragma once

#include <kernelmill/kernels/attention/frame.hpp>
#include <kernelmill/support/config.hpp>

namespace kernelmill::detail {

/// The entries of a list before its tiles.
inline constexpr int list_heading = 2;

struct tile_classifier {
    authored_kernel written;
    /// Each kv head has lists of its own.
    bool by_head = false;
};

/// The schedule must give the tiles of "query" and "key".
KERNELMILL_INLINE tile_classifier define_tile_classifier(attention_kind const& kind);

KERNELMILL_INLINE dynamic define_tile_sorter();

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/kernels/attention/tile_lists.ipp>
#endif
