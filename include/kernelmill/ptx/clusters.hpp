// Values that the workgroups of a cluster write to each other's LDS.
#pragma once

#include <kernelmill/emit/emitter.hpp>
#include <kernelmill/ptx/backend.hpp>

namespace kernelmill::detail::ptx {

KERNELMILL_INLINE void open_cluster(emitter& out, backend& target);
KERNELMILL_INLINE void share_in_cluster(emitter& out, backend& target, op::share_in_cluster const& step);

} // namespace kernelmill::detail::ptx

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/ptx/clusters.ipp>
#endif
