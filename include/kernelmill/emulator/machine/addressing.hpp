// Where each lane of a buffer, global, flat or scratch instruction goes.
#pragma once

#include <kernelmill/emulator/machine/wave.hpp>

namespace kernelmill::emulator::detail {

struct lane_targets {
    /// Each active lane is in one of these.
    lane_mask global = 0;
    lane_mask lds = 0;
    lane_mask scratch = 0;
    std::array<std::uint64_t, lane_count> addresses;
    /// How many of a lane's bytes, from the first, pass the range check of a buffer.
    std::array<std::uint8_t, lane_count> in_range;
    /// For LDS and scratch.
    lane_row local_addresses;
};

struct addressing {
    enum class space : std::uint8_t { buffer, global, flat, scratch };

    space kind = space::global;
    /// Unused ones are the constant 0.
    operand vector_offset;
    operand scalar_offset;
    std::int64_t immediate = 0;
    architecture const* machine = nullptr;
    /// gfx1250's scale_offset, which multiplies the vector offset.
    int offset_scale = 1;
    // For buffers.
    operand descriptor;
    operand index;

    /// `checked_together` bytes pass or fail a buffer's range check as one.
    KERNELMILL_INLINE lane_targets resolve(wave& one, int bytes, int checked_together) const;
};

} // namespace kernelmill::emulator::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/emulator/machine/addressing.ipp>
#endif
