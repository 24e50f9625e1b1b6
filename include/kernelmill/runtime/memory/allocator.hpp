// The caller's source of device memory.
#pragma once

#include <cstddef>
#include <functional>

namespace kernelmill {

/// Both may be called from any thread that uses the device.
struct allocator {
    /// Gives device memory that starts on 16 bytes. It may throw, or return null.
    std::function<void*(std::size_t bytes)> allocate;
    /// Takes it back, once the device has finished all its work. It must not throw.
    std::function<void(void* first, std::size_t bytes)> release;
};

} // namespace kernelmill
