#include <kernelmill/runtime/buffer.hpp>

#include <limits>

namespace kernelmill::detail {

KERNELMILL_INLINE device_memory::device_memory(std::shared_ptr<driver> owner, std::size_t count,
                                               std::size_t element_bytes)
    : owner_(std::move(owner)) {
    if (count > std::numeric_limits<std::int64_t>::max() / element_bytes) {
        fail("cannot allocate {} elements of {} bytes on {}: no address space is that large", count, element_bytes,
             owner_->identity().name);
    }
    if (count != 0) {
        address_ = owner_->allocate(count * element_bytes);
        bytes_ = count * element_bytes;
    }
}

KERNELMILL_INLINE void device_memory::check_user(driver const& user) const {
    if (owner_ && !owner_->shares_memory_with(user)) {
        fail("the buffer belongs to another device ({}) than the one that uses it ({})", owner_->identity().name,
             user.identity().name);
    }
}

KERNELMILL_INLINE std::uint64_t device_memory::locate(driver const& user, std::size_t first, std::size_t count,
                                                      std::size_t element_bytes) const {
    check_user(user);
    if (std::size_t const size = bytes_ / element_bytes; first > size || count > size - first) {
        fail("{} elements from element {} do not fit in a buffer of {}", count, first, size);
    }
    return address_ + first * element_bytes;
}

} // namespace kernelmill::detail
