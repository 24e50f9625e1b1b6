// Which element of a tile each value of each work-item holds.
#pragma once

#include <kernelmill/support/bounded_vector.hpp>

#include <numeric>

namespace kernelmill::detail {

/// Bit i stands for axis i.
using axis_set = std::uint32_t;

/// One digit of a mixed-radix index. Each step of it moves `stride` elements along `axis`.
struct layout_digit {
    /// The axis of a digit whose steps all hold the same elements.
    static constexpr int replicated = -1;

    int size = 1;
    int axis = replicated;
    int stride = 0;

    constexpr bool operator==(layout_digit const&) const = default;
};

inline constexpr std::size_t most_digits = 12;

/// Least significant first.
using layout_digits = bounded_vector<layout_digit, most_digits>;

constexpr int count_of(layout_digits const& digits) {
    int count = 1;
    for (layout_digit const& digit : digits) {
        count *= digit.size;
    }
    return count;
}

/// Appends a digit, as part of the last one where it continues that.
constexpr void append_digit(layout_digits& digits, layout_digit next) {
    if (next.size == 1) {
        return;
    }
    bool const continues =
        !digits.empty() && digits.back().axis == next.axis && digits.back().size * digits.back().stride == next.stride;
    if (continues) {
        digits.back().size *= next.size;
    } else {
        digits.push_back(next);
    }
}

constexpr int position_along(layout_digits const& digits, int axis, int index) {
    int position = 0;
    for (layout_digit const& digit : digits) {
        position += digit.axis == axis ? index % digit.size * digit.stride : 0;
        index /= digit.size;
    }
    return position;
}

/// The index whose position along each axis is `position(axis)`. The digits of an axis must not overlap.
template <class Position>
constexpr int index_at(layout_digits const& digits, Position position) {
    int index = 0;
    int weight = 1;
    for (layout_digit const& digit : digits) {
        index += digit.size > 1 ? position(digit.axis) / digit.stride % digit.size * weight : 0;
        weight *= digit.size;
    }
    return index;
}

/// Indices `step` apart whose positions are neighbours.
struct index_run {
    int length = 1;
    int step = 1;
};

/// The longest runs along `axis` that divide `longest`. Neighbours lie `apart`.
constexpr index_run run_along(layout_digits const& digits, int axis, int longest, int apart = 1) {
    int step = 1;
    for (layout_digit const& digit : digits) {
        if (digit.axis == axis && digit.stride == apart) {
            return {std::gcd(digit.size, longest), step};
        }
        step *= digit.size;
    }
    return {};
}

/// An element's position along an axis is the sum of those of its work-item and of its value.
struct lane_layout {
    layout_digits lanes;
    layout_digits values;

    constexpr int position(int axis, int lane, int value) const {
        return position_along(lanes, axis, lane) + position_along(values, axis, value);
    }
    constexpr bool operator==(lane_layout const&) const = default;
};

} // namespace kernelmill::detail
