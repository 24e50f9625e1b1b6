// What the readers of weight formats share.
#pragma once

#include <kernelmill/kernels/weights.hpp>
#include <kernelmill/numeric/microscaling.hpp>
#include <kernelmill/schedule/tiling.hpp>

#include <algorithm>
#include <cstring>

namespace kernelmill::detail {

inline void check_weight_shape(std::string_view format, std::int64_t n, std::int64_t k) {
    if (n < 0 || k < 0 || n > most_extent || k > most_extent) {
        fail("{} weights have n = {} and k = {}; each must be from 0 to {}", format, n, k, most_extent);
    }
}

/// `rows` are below 2^31, so nothing overflows.
inline void check_array(std::string_view format, std::string_view name, std::span<std::byte const> given,
                        std::int64_t rows, std::int64_t row_bytes) {
    bool const fits =
        rows == 0 ? given.empty() : std::ssize(given) % rows == 0 && std::ssize(given) / rows == row_bytes;
    if (!fits) {
        fail("{}'s {} has {} bytes, but that shape needs {} rows of {}", format, name, given.size(), rows, row_bytes);
    }
}

inline std::int64_t plane_row_bytes(element_type type, int block, std::int64_t k) {
    return bytes_of(type, ceil_divide(k, block));
}

/// With room for all its elements, which are zero.
inline weight_plane blank_plane(std::string name, element_type type, int block, std::int64_t n, std::int64_t k) {
    return {std::move(name), type, block, std::vector<std::byte>(n * plane_row_bytes(type, block, k))};
}

/// Of an array that need not be aligned.
inline double number_at(element_type type, std::span<std::byte const> array, std::size_t index) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, array.subspan(index * bytes_of(type)).data(), bytes_of(type));
    return decode(type, bits);
}

/// Of the finite elements of a plane, or 0.
inline double largest_size(element_type type, std::span<std::byte const> array) {
    double largest = 0;
    for (std::size_t index = 0; index < array.size() / bytes_of(type); ++index) {
        real_bits const size{real_bits_of(number_at(type, array, index)).size()};
        largest = size.bits < real_bits::infinity ? std::max(largest, size.value()) : largest;
    }
    return largest;
}

} // namespace kernelmill::detail
