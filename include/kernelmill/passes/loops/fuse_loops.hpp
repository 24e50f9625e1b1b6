// Joins loops that take the same trips and need nothing of each other, so that a tile is read while it is in the cache.
#pragma once

#include <kernelmill/passes/lowering/lower_reductions.hpp>

namespace kernelmill::detail {

struct fuse_loops : pass {
    static constexpr std::string_view name = "fuse_loops";
    using acts_on = kinds_plus<op::control_kinds, kind_set<op::reduce_tile>>;
    using after = kind_set<property::tiled>;

    KERNELMILL_INLINE static void apply(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/loops/fuse_loops.ipp>
#endif
