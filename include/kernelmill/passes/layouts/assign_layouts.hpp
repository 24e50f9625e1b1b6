// Gives every tile a layout. Where two that must agree cannot, or a load would cross the rows of its tensor, the tile
// changes its layout.
#pragma once

#include <kernelmill/passes/staging/lower_multiplies.hpp>

namespace kernelmill::detail {

struct assign_layouts : pass {
    static constexpr std::string_view name = "assign_layouts";
    using adds = kind_set<op::relayout, op::exchange, op::assign>;
    using after = kind_set<lower_multiplies>;

    KERNELMILL_INLINE static void apply(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/layouts/assign_layouts.ipp>
#endif
