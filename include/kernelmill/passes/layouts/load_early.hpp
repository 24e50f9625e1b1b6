// Loads what the epilogue broadcasts, such as a bias, before the sums in place of after them, while registers last.
#pragma once

#include <kernelmill/passes/layouts/fuse_moves.hpp>

namespace kernelmill::detail {

struct load_early : pass {
    static constexpr std::string_view name = "load_early";
    using acts_on = kind_set<op::start_multiply>;
    using after = kind_set<assign_layouts>;
    using before = kind_set<fuse_moves>;
    using with = kind_set<capability::arrival_barriers>;

    KERNELMILL_INLINE static void apply(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/layouts/load_early.ipp>
#endif
