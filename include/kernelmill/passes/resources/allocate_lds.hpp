// Gives each ring its place in LDS. Rings that are never in use at the same time share their bytes.
#pragma once

#include <kernelmill/passes/layouts/fold_tiles.hpp>

namespace kernelmill::detail {

struct allocate_lds : pass {
    static constexpr std::string_view name = "allocate_lds";
    using acts_on = kind_set<op::lds_store, op::relayout>;
    using after = kind_set<fold_tiles>;

    KERNELMILL_INLINE static void apply(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/resources/allocate_lds.ipp>
#endif
