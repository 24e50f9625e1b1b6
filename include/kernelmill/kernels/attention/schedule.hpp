// The tiles of an attention whose schedule leaves them open.
#pragma once

#include <kernelmill/kernels/attention/call.hpp>
#include <kernelmill/support/config.hpp>
#include <kernelmill/target/target.hpp>

namespace kernelmill::detail {

/// It also sets the order of the kind's tiles.
KERNELMILL_INLINE schedule attention_schedule(target_info const& gpu, attention_kind& kind,
                                              attention_shape const& shape, schedule const& wanted);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/kernels/attention/schedule.ipp>
#endif
