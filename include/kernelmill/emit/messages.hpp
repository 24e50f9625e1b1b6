// Writes records to the device's log.
#pragma once

#include <kernelmill/emit/emitter.hpp>

namespace kernelmill::detail {

/// Each live lane writes one record, for its value number `index` of the tile that `places` were planned for. `shown`
/// is none for a check.
KERNELMILL_INLINE void write_message(emitter& out, machine& target, message_layout area, int site, plan_id places,
                                     int index, value shown);

/// Whether a lane's value exists, and that lane is the one to tell of it. None where that always holds.
KERNELMILL_INLINE expr tells_of(kernel_graph const& data, int site, plan_id places, int index);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/emit/messages.ipp>
#endif
