// Owned memory on a device.
#pragma once

#include <kernelmill/runtime/driver.hpp>

#include <type_traits>
#include <utility>

namespace kernelmill {

class device;

namespace detail {

/// Untyped. An empty one has address 0.
class device_memory {
public:
    device_memory() = default;
    KERNELMILL_INLINE device_memory(std::shared_ptr<driver> owner, std::size_t count, std::size_t element_bytes);
    device_memory(device_memory&& other) noexcept { swap(other); }
    device_memory& operator=(device_memory&& other) noexcept {
        device_memory(std::move(other)).swap(*this);
        return *this;
    }
    ~device_memory() {
        if (bytes_ != 0) {
            owner_->release(address_);
        }
    }

    std::uint64_t address() const { return address_; }
    std::size_t bytes() const { return bytes_; }
    /// Null if it was made by default or moved from.
    driver const* owner() const { return owner_.get(); }

    /// Throws unless `user` can reach this memory.
    KERNELMILL_INLINE void check_user(driver const& user) const;
    /// The address of element `first`. Throws unless `user` can reach `count` elements from there.
    KERNELMILL_INLINE std::uint64_t locate(driver const& user, std::size_t first, std::size_t count,
                                           std::size_t element_bytes) const;

private:
    void swap(device_memory& other) noexcept {
        std::swap(owner_, other.owner_);
        std::swap(address_, other.address_);
        std::swap(bytes_, other.bytes_);
    }

    std::shared_ptr<driver> owner_;
    std::uint64_t address_ = 0;
    std::size_t bytes_ = 0;
};

} // namespace detail

/// Made by a `device`, which it keeps alive. It moves, and does not copy.
template <class T>
class buffer {
    static_assert(std::is_trivially_copyable_v<T>, "a buffer's elements are copied as bytes");

public:
    using value_type = T;

    buffer() = default;

    /// In elements.
    std::size_t size() const { return memory_.bytes() / sizeof(T); }
    bool empty() const { return memory_.bytes() == 0; }
    /// In the device's address space: the host cannot follow it.
    std::uint64_t address() const { return memory_.address(); }
    T* data() { return reinterpret_cast<T*>(address()); }                   // NOLINT(performance-no-int-to-ptr)
    T const* data() const { return reinterpret_cast<T const*>(address()); } // NOLINT(performance-no-int-to-ptr)

    friend detail::device_memory const& memory_of(buffer const& held) { return held.memory_; }

private:
    friend class device;
    explicit buffer(detail::device_memory memory) : memory_(std::move(memory)) {}

    detail::device_memory memory_;
};

} // namespace kernelmill

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/runtime/buffer.ipp>
#endif
