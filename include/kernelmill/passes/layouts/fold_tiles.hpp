// Reduces a tile along a dimension in up to three steps: among a lane's values, among the lanes that can exchange
// registers, and among the rest through LDS. Every work-item ends up with the results for its part of the tile.
// Blocks need only the first two, in the layouts that they were given.
#pragma once

#include <kernelmill/passes/layouts/fuse_moves.hpp>

namespace kernelmill::detail {

/// Where a cluster holds a row, its workgroups' results are combined too.
struct fold_clusters : pass {
    static constexpr std::string_view name = "fold_clusters";

    using adds = kind_set<op::open_cluster, op::share_in_cluster, op::fold, op::lds_load>;
    using after = kind_set<fuse_moves>;
    using with = kind_set<capability::clusters>;

    KERNELMILL_INLINE op_list operator()(kernel_graph& data, op_id which, op::reduce_tile const& whole) const;
    KERNELMILL_INLINE static void finish(kernel_graph& data);
};

struct fold_tiles : pass {
    static constexpr std::string_view name = "fold_tiles";

    using adds = kind_set<op::fold, op::lds_store, op::lds_load>;
    using removes = kind_set<op::reduce_tile>;
    using after = kind_set<fold_clusters>;

    KERNELMILL_INLINE op_list operator()(kernel_graph& data, op_id which, op::reduce_tile const& whole) const;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/layouts/fold_tiles.ipp>
#endif
