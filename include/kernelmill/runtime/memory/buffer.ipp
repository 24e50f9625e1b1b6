#include <kernelmill/numeric/microscaling.hpp>
#include <kernelmill/runtime/memory/buffer.hpp>

#include <limits>

namespace kernelmill::detail {

inline std::uint64_t borrow(allocator const& lender, std::size_t bytes) {
    void* const first = lender.allocate(bytes);
    auto const address = reinterpret_cast<std::uint64_t>(first);
    if (address == 0) {
        fail("the caller's allocator has no {} bytes", bytes);
    }
    if (address % widest_access_bytes != 0) {
        lender.release(first, bytes);
        fail("the caller's allocator gave {:#x}, which is not a multiple of {}", address, widest_access_bytes);
    }
    return address;
}

KERNELMILL_INLINE device_memory::device_memory(std::shared_ptr<driver> owner, std::size_t count,
                                               std::size_t element_bits)
    : owner_(std::move(owner)), element_bits_(element_bits) {
    if (std::size_t const bytes = bytes_to(1); count > std::numeric_limits<std::int64_t>::max() / bytes) {
        fail("cannot allocate {} elements of {} bytes on {}: no address space is that large", count, bytes,
             owner_->identity().name);
    }
    if (count != 0) {
        lender_ = owner_->lender();
        address_ = lender_ ? borrow(*lender_, bytes_to(count)) : owner_->allocate(bytes_to(count));
        size_ = count;
    }
}

KERNELMILL_INLINE device_memory::~device_memory() {
    if (size_ != 0 && lender_) {
        try {
            owner_->synchronize();
        } catch (error const&) { // NOLINT(bugprone-empty-catch): a failed device runs nothing more
        }
        lender_->release(reinterpret_cast<void*>(address_), bytes_to(size_)); // NOLINT(performance-no-int-to-ptr)
    } else if (size_ != 0) {
        owner_->release(address_);
    }
}

KERNELMILL_INLINE void device_memory::check_user(driver const& user) const {
    if (owner_ && !owner_->shares_memory_with(user)) {
        fail("the buffer belongs to another device ({}) than the one that uses it ({})", owner_->identity().name,
             user.identity().name);
    }
}

KERNELMILL_INLINE void device_memory::check_range(driver const& user, std::size_t first, std::size_t count) const {
    check_user(user);
    if (first > size_ || count > size_ - first) {
        fail("{} elements from element {} do not fit in a buffer of {}", count, first, size_);
    }
}

/// Four packed elements fill whole bytes.
inline constexpr std::size_t packed_group = 4;

/// All types of one width are packed alike.
constexpr element_type packed_type_of(std::size_t bits) { return bits == 4 ? element_type::e2m1 : element_type::e2m3; }

KERNELMILL_INLINE void device_memory::write(driver& user, std::size_t first, std::size_t count,
                                            void const* source) const {
    check_range(user, first, count);
    if (count == 0) {
        return;
    }
    if (element_bits_ >= 8) {
        user.write(address_ + bytes_to(first), {static_cast<std::byte const*>(source), bytes_to(count)});
        return;
    }
    std::size_t const lead = first % packed_group;
    std::uint64_t const start = address_ + bytes_to(first - lead);
    lean_vector<std::byte> packed(bytes_to(lead + count));
    // The bytes at either end may hold neighbours, which stay.
    if (lead != 0 || (count % packed_group != 0 && first + count < size_)) {
        user.read(start, packed);
    }
    for (std::size_t at = 0; at < count; ++at) {
        set_code_at(packed_type_of(element_bits_), packed, lead + at, static_cast<u8 const*>(source)[at]);
    }
    user.write(start, packed);
}

KERNELMILL_INLINE void device_memory::read(driver& user, std::size_t first, std::size_t count,
                                           void* destination) const {
    if (count == 0) {
        return;
    }
    if (element_bits_ >= 8) {
        user.read(address_ + bytes_to(first), {static_cast<std::byte*>(destination), bytes_to(count)});
        return;
    }
    std::size_t const lead = first % packed_group;
    lean_vector<std::byte> packed(bytes_to(lead + count));
    user.read(address_ + bytes_to(first - lead), packed);
    for (std::size_t at = 0; at < count; ++at) {
        static_cast<u8*>(destination)[at] = code_at(packed_type_of(element_bits_), packed, lead + at);
    }
}

} // namespace kernelmill::detail
