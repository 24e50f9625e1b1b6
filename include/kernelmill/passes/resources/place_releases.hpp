// Releases each tile after its last use. One that a loop carries from trip to trip keeps its registers to the loop's
// end.
#pragma once

#include <kernelmill/passes/pass.hpp>

namespace kernelmill::detail {

struct place_releases : pass {
    static constexpr std::string_view name = "place_releases";
    using adds = kind_set<op::release>;
    using after = kind_set<property::synchronized>;

    KERNELMILL_INLINE static void apply(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/resources/place_releases.ipp>
#endif
