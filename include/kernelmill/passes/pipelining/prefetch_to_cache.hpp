// Producers wait for each tile that they load themselves. This has the last cache fetch their next tiles meanwhile.
#pragma once

#include <kernelmill/passes/pipelining/specialize_waves.hpp>

namespace kernelmill::detail {

struct prefetch_to_cache : pass {
    static constexpr std::string_view name = "prefetch_to_cache";
    using needs = kind_set<op::fill>;
    using adds = kind_set<op::cache_prefetch, op::set_coordinate>;
    using after = kind_set<specialize_waves>;
    using with = kind_set<capability::arrival_barriers>;

    KERNELMILL_INLINE op_list operator()(kernel_graph& data, op_id which, op::for_loop const& loop) const;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/pipelining/prefetch_to_cache.ipp>
#endif
