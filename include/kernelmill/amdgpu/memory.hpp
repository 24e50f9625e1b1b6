// Instructions for windows, loads, stores and kernel arguments. A near window is a buffer descriptor, and a far one is
// an address that is added to each lane's offset.
#pragma once

#include <kernelmill/amdgpu/expressions.hpp>
#include <kernelmill/emit/machine.hpp>

namespace kernelmill::detail::amdgpu {

/// A `memory_access` with its values looked up.
struct placed_access {
    memory_region region;
    operand window;
    element offset;
    std::uint32_t constant_offset = 0;
    operand guard;
    int bytes = 4;
    bool upper_half = false;
};

KERNELMILL_INLINE operand emit_window(builder& out, element const& address, bool near);
KERNELMILL_INLINE void emit_advance(builder& out, operand window, element const& bytes);
KERNELMILL_INLINE void emit_load(builder& out, operand to, placed_access const& from);
KERNELMILL_INLINE void emit_store(builder& out, operand from, placed_access const& to);

/// Kernel arguments are loaded into groups that mirror aligned chunks of this many bytes.
inline constexpr int argument_chunk_bytes = 16;

/// Replaces several loads from one chunk by one, if the whole chunk lies within the arguments.
KERNELMILL_INLINE void merge_argument_loads(machine_code& code, int argument_bytes);

} // namespace kernelmill::detail::amdgpu

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/amdgpu/memory.ipp>
#endif
