// Instructions for windows, loads and stores. A near window is a buffer descriptor, and a far one is
// an address that is added to each lane's offset.
#pragma once

#include <kernelmill/amdgpu/selection/element.hpp>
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
    /// Where in its word a narrow store's data starts.
    int byte = 0;
    cache_policy cache = cache_policy::usual;
    int transposed_bits = 0;
};

inline bool is_near(placed_access const& access) { return access.window.count == 4; }

KERNELMILL_INLINE operand emit_window(builder& out, element const& address, bool near);
KERNELMILL_INLINE void emit_advance(builder& out, operand window, element const& bytes);
KERNELMILL_INLINE void emit_load(builder& out, operand to, placed_access const& from);
KERNELMILL_INLINE void emit_atomic(builder& out, update how, value_type type, operand with, placed_access to);
KERNELMILL_INLINE void emit_store(builder& out, operand from, placed_access const& to);

/// Of a near window, with no constant offset. The first lane's bytes go to the sum of the two parts of `lds_address`.
KERNELMILL_INLINE void emit_direct_load(builder& out, placed_access const& from, memory_region to,
                                        std::array<operand, 2> lds_address);
/// `descriptor` has the four words of its first group, and the eight of its second.
KERNELMILL_INLINE void emit_tensor_load(builder& out, std::span<operand const> descriptor, memory_region to);
/// These go through the scalar cache, and leave the guard to the caller. A near store must not be a masked one.
KERNELMILL_INLINE void emit_scalar_load(builder& out, operand to, placed_access const& from);
KERNELMILL_INLINE void emit_scalar_store(builder& out, element const& from, placed_access const& to);

/// Writes the scalar cache back before the kernel ends, and after each scalar store to a tensor that is also reached
/// through the vector cache. Waits are added later.
KERNELMILL_INLINE void write_back_scalar_stores(machine_code& code);

} // namespace kernelmill::detail::amdgpu

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/amdgpu/selection/memory.ipp>
#endif
