// Where workgroups persist, loops each over its tiles; where they share sums, finds the tile of each.
#pragma once

#include <kernelmill/passes/layouts/fold_tiles.hpp>

namespace kernelmill::detail {

struct persist : pass {
    static constexpr std::string_view name = "persist";
    using acts_on = kind_set<op::fill, op::block>;
    using adds = kind_set<op::for_loop, op::let, op::set_coordinate>;
    using after = kind_set<fold_tiles>;

    KERNELMILL_INLINE static void apply(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/distribution/persist.ipp>
#endif
