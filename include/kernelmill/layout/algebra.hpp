// One kind of map serves registers and LDS: from numbers along some axes to numbers along others, digit by digit. The
// radix is mixed, so tiles of 176 or 240 are as plain as those of 128.
//
// A tile of 8 rows and 64 f16 columns, whose 16-byte chunks are exchanged by the row's number, lies in LDS by:
//
//     terms     column % 8 -> 2 bytes each,  column / 8 -> 16 bytes each,  row -> 128 bytes each
//     swizzle   column / 8 ^= row
//
// Its inverse says which element a direct load must fetch for a byte. A layout of registers maps a work-item and a
// value to a row and a column, so the inverse of one, composed with another, says who holds what the other wants.
#pragma once

#include <kernelmill/layout/lane_layout.hpp>
#include <kernelmill/support/config.hpp>
#include <kernelmill/support/lean_vector.hpp>

#include <algorithm>
#include <optional>

namespace kernelmill::detail {

/// Axes beside a kernel's dimensions, which have the numbers below these. A work-item's low digits are its lane, and
/// the high ones its wave.
inline constexpr int work_item_axis = 29;
inline constexpr int value_axis = 30;
inline constexpr int byte_axis = 31;

/// Adds `step` times a digit of the input to the axis `to`, or drops the digit if that is `replicated`.
struct layout_term {
    layout_digit from;
    int to = layout_digit::replicated;
    int step = 0;

    /// The digit of the result that it gives.
    constexpr layout_digit result() const { return {from.size, to, step}; }
};

/// `target ^= source`. Both have the same size, a power of two, and no source overlaps a target. So a list of them is
/// its own inverse.
struct layout_swizzle {
    layout_digit target;
    layout_digit source;
};

struct layout {
    /// The digits of one axis do not overlap. The highest takes all that is left.
    lean_vector<layout_term> terms;
    /// Of the input, and of the result.
    lean_vector<layout_swizzle> before;
    lean_vector<layout_swizzle> after;
};

/// image(invert(a), image(a, x)) = x, but for the digits that `a` drops, which become 0. None if the digits of a result
/// do not nest, as with padded rows.
KERNELMILL_INLINE std::optional<layout> invert(layout const& map);

/// image(compose(a, b), x) = image(a, image(b, x)). None if their digits do not divide each other, if `outer` lacks
/// some, or if a swizzle stands between them.
KERNELMILL_INLINE std::optional<layout> compose(layout const& outer, layout const& inner);

/// The layout of whole runs, if `map` keeps each together and aligned. `run` takes the lowest digit of an axis. With
/// n = run.from.size, along its two axes: image(a, x) = run.step * (x % n + n * image(left_divide(a, run), x / n)).
KERNELMILL_INLINE std::optional<layout> left_divide(layout const& map, layout_term run);

/// From `work_item_axis` and `value_axis`.
KERNELMILL_INLINE layout layout_of(lane_layout const& held);

/// The reverse. None if it has more digits than that holds.
KERNELMILL_INLINE std::optional<lane_layout> lane_layout_of(layout const& map);

/// Whether no other digit of its axis is higher.
KERNELMILL_INLINE bool is_highest(layout const& map, layout_digit digit);

/// `digit`, which is the `field` of its axis, after the swizzles whose targets lie in it.
template <class Number, class Read>
Number swizzled_digit(Number digit, layout_digit field, lean_vector<layout_swizzle> const& swizzles, Number zero,
                      Read const& read) {
    // Flips of different bits are added first, which takes fewer instructions.
    Number flips = zero;
    int flipped_bits = 0;
    for (auto const [target, source] : swizzles) {
        int const low = std::max(field.stride, target.stride);
        int const size = std::min(field.stride * field.size, target.stride * target.size) / low;
        if (target.axis != field.axis || size < 2) {
            continue;
        }
        int const bits = (size - 1) * (low / field.stride);
        if ((flipped_bits & bits) != 0) {
            digit = digit ^ flips;
            flips = zero;
            flipped_bits = 0;
        }
        flips = flips + read(source.axis) / (source.stride * (low / target.stride)) % size * (low / field.stride);
        flipped_bits |= bits;
    }
    return flipped_bits != 0 ? digit ^ flips : digit;
}

/// The result along one axis, where `input(a)` is the input along the axis a. The numbers may be expressions.
template <class Number, class Input>
Number image(layout const& map, int axis, Number zero, Input const& input, bool with_last_swizzles = true) {
    auto const unswizzled = [&](int other) { return image(map, other, zero, input, false); };
    Number sum = zero;
    for (layout_term const term : map.terms) {
        if (term.to != axis || term.from.size == 1) {
            continue;
        }
        Number digit = input(term.from.axis) / term.from.stride;
        digit = is_highest(map, term.from) ? digit : digit % term.from.size;
        digit = swizzled_digit(digit, term.from, map.before, zero, input);
        digit = with_last_swizzles ? swizzled_digit(digit, term.result(), map.after, zero, unswizzled) : digit;
        sum = sum + digit * term.step;
    }
    return sum;
}

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/layout/algebra.ipp>
#endif
