// Finds where the layout has put each place's partner: in the same lane, in one that it can exchange registers with, or
// further off, so that the tile goes through LDS.
#pragma once

#include <kernelmill/passes/layouts/fuse_moves.hpp>

namespace kernelmill::detail {

struct find_partners : pass {
    static constexpr std::string_view name = "find_partners";
    using adds = kind_set<op::lds_store, op::lds_load>;
    using after = kind_set<fuse_moves>;

    KERNELMILL_INLINE op_list operator()(kernel_graph& data, op_id which, op::partner meeting) const;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/layouts/find_partners.ipp>
#endif
