// Owned memory on a device.
#pragma once

#include <kernelmill/numeric/element_type.hpp>
#include <kernelmill/runtime/driver.hpp>

#include <type_traits>
#include <utility>

namespace kernelmill {

class device;

namespace detail {

/// What an element takes in device memory.
template <class T>
inline constexpr std::size_t stored_bits = 8 * sizeof(T);
template <element T>
inline constexpr std::size_t stored_bits<T> = bits_of(element_type_of<T>);

/// Untyped. An empty one has address 0. Elements narrower than a byte are packed here, and take a byte on the host.
class device_memory {
public:
    device_memory() = default;
    KERNELMILL_INLINE device_memory(std::shared_ptr<driver> owner, std::size_t count, std::size_t element_bits);
    device_memory(device_memory&& other) noexcept { swap(other); }
    device_memory& operator=(device_memory&& other) noexcept {
        device_memory(std::move(other)).swap(*this);
        return *this;
    }
    KERNELMILL_INLINE ~device_memory();

    std::uint64_t address() const { return address_; }
    std::size_t size() const { return size_; }
    /// How many elements of so many bits it has room for.
    std::size_t room_for(std::size_t bits) const { return bits == element_bits_ ? size_ : bytes_to(size_) * 8 / bits; }
    /// Null if it was made by default or moved from.
    driver const* owner() const { return owner_.get(); }

    /// Throws unless `user` can reach this memory.
    KERNELMILL_INLINE void check_user(driver const& user) const;
    /// Throws unless `user` can reach `count` elements from `first` on.
    KERNELMILL_INLINE void check_range(driver const& user, std::size_t first, std::size_t count) const;
    KERNELMILL_INLINE void write(driver& user, std::size_t first, std::size_t count, void const* source) const;
    /// The range has been checked.
    KERNELMILL_INLINE void read(driver& user, std::size_t first, std::size_t count, void* destination) const;

private:
    /// Those that hold any of the first `count` elements.
    std::size_t bytes_to(std::size_t count) const {
        return count / 8 * element_bits_ + (count % 8 * element_bits_ + 7) / 8;
    }
    void swap(device_memory& other) noexcept {
        std::swap(owner_, other.owner_);
        std::swap(lender_, other.lender_);
        std::swap(address_, other.address_);
        std::swap(size_, other.size_);
        std::swap(element_bits_, other.element_bits_);
    }

    std::shared_ptr<driver> owner_;
    /// Null for the driver's own memory.
    std::shared_ptr<allocator const> lender_;
    std::uint64_t address_ = 0;
    std::size_t size_ = 0;
    std::size_t element_bits_ = 8;
};

} // namespace detail

/// Made by a `device`, which it keeps alive. It moves, and does not copy. Floats of 4 and 6 bits are packed from the
/// low bit of each byte up, so adding to their `data()` counts bytes.
template <class T>
class buffer {
    static_assert(std::is_trivially_copyable_v<T>, "a buffer's elements are copied as bytes");

public:
    using value_type = T;

    buffer() = default;

    /// In elements.
    std::size_t size() const { return memory_.size(); }
    bool empty() const { return size() == 0; }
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

/// A `microscaled` on a device.
template <class Element>
struct microscaled_buffers {
    buffer<Element> elements;
    buffer<e8m0> scales;
};

} // namespace kernelmill

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/runtime/memory/buffer.ipp>
#endif
