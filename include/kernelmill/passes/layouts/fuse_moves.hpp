// Joins each store or assignment with the loads and assignments that only feed it, so that their tiles need not fit in
// registers.
#pragma once

#include <kernelmill/passes/layouts/assign_layouts.hpp>

namespace kernelmill::detail {

struct fuse_moves : pass {
    static constexpr std::string_view name = "fuse_moves";
    using adds = kind_set<op::fused>;
    using after = kind_set<assign_layouts>;

    KERNELMILL_INLINE static void apply(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/layouts/fuse_moves.ipp>
#endif
