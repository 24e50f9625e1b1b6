// The emulated GPU's memory: allocations in a sparse 64-bit address space.
#pragma once

#include <kernelmill/support/config.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace kernelmill::emulator {
namespace detail {
class address_space;
} // namespace detail

/// A handle: copies share one memory. Every member may be called from any thread, also during a launch.
/// Addresses are the GPU's, not the host's.
class memory {
public:
    KERNELMILL_INLINE memory();

    /// Zeroed, aligned to 256 bytes, and at least 4 GiB from any other allocation. Only pages that are written cost
    /// host memory.
    KERNELMILL_INLINE std::uint64_t allocate(std::uint64_t bytes);
    KERNELMILL_INLINE void free(std::uint64_t address);

    /// These throw `error`, and copy nothing, unless the whole range lies in one allocation.
    KERNELMILL_INLINE void read(std::uint64_t address, std::span<std::byte> destination) const;
    KERNELMILL_INLINE void write(std::uint64_t address, std::span<std::byte const> source);

private:
    friend class code_object;
    std::shared_ptr<detail::address_space> space_;
};

} // namespace kernelmill::emulator

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/emulator/memory.ipp>
#endif
