// Gives every tile a layout. Tiles that meet in element-wise work share one: that of the sums among them, or else one
// that suits memory.
#pragma once

#include <kernelmill/passes/lower_multiplies.hpp>

namespace kernelmill::detail {

struct assign_layouts : pass {
    static constexpr std::string_view name = "assign_layouts";
    using after = kind_set<lower_multiplies>;

    KERNELMILL_INLINE static void run(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/assign_layouts.ipp>
#endif
