// Room for the most items that a call may bring, which costs nothing to make. Each item is set before it is read.
#pragma once

#include <array>
#include <type_traits>

namespace kernelmill::detail {

template <class T, std::size_t Count>
    requires std::is_trivially_copyable_v<T>
union unset_array {
    unset_array() {} // NOLINT(modernize-use-equals-default): that one would be deleted

    T& at(std::size_t place) { return items.at(place); }
    T const& at(std::size_t place) const { return items.at(place); }
    T* data() { return items.data(); }
    T const* data() const { return items.data(); }

    std::array<T, Count> items;
};

} // namespace kernelmill::detail
