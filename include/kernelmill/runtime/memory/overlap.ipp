#include <kernelmill/numeric/scale_order.hpp>
#include <kernelmill/runtime/memory/overlap.hpp>

#include <algorithm>

namespace kernelmill::detail {

KERNELMILL_INLINE std::int64_t spanned_elements(tensor_argument const& tensor) {
    std::int64_t elements = 1;
    for (std::size_t axis = 0; axis < tensor.extents.size(); ++axis) {
        elements += (tensor.extents[axis] - 1) * tensor.strides[axis];
    }
    return tensor.extents.contains(0) ? 0 : elements;
}

KERNELMILL_INLINE tensor_argument footprint(tensor_argument tensor, element_type type) {
    std::size_t const rank = tensor.extents.size();
    if (std::exchange(tensor.swizzled, false)) {
        tensor.extents[rank - 2] = ceil_divide(tensor.extents[rank - 2], scale_panel_rows);
        tensor.strides[rank - 2] *= scale_panel_rows;
        tensor.extents.back() = round_up(tensor.extents.back(), scale_panel_blocks) * scale_panel_rows;
        tensor.strides.back() = 1;
    } else if (is_packed(type) && rank > 0) {
        for (std::int64_t& stride : tensor.strides) {
            stride = bytes_of(type, stride);
        }
        tensor.extents.back() = bytes_of(type, tensor.extents.back());
    }
    return tensor;
}

/// Walk forward from the first byte of one view, and backward from the last byte of the other: they meet if whole
/// numbers of steps along all the axes of both add up to the distance between those bytes.
class overlap_search {
public:
    /// Returns the offset of the view's last byte.
    std::int64_t add_view(tensor_argument const& tensor, int element_bytes) {
        std::int64_t last = add_axis(1, element_bytes - 1);
        for (std::size_t axis = 0; axis < tensor.extents.size(); ++axis) {
            if (tensor.extents[axis] > 1 && tensor.strides[axis] > 0) {
                last += add_axis(tensor.strides[axis] * element_bytes, tensor.extents[axis] - 1);
            }
        }
        return last;
    }

    overlap cover(std::uint64_t distance) {
        std::int64_t reach = 0;
        std::int64_t divisor = 0;
        for (axis_steps& axis : axes_) {
            axis.reach_below = std::exchange(reach, reach + axis.stride * axis.most);
            // The bytes of the elements come first, and fill the gaps between multiples of the other strides.
            divisor = axis.stride == 1 ? 0 : std::gcd(divisor, axis.stride);
            axis.divisor = divisor;
        }
        if (distance > static_cast<std::uint64_t>(reach)) {
            return overlap::none;
        }
        return search(axes_.size() - 1, static_cast<std::int64_t>(distance));
    }

private:
    struct axis_steps {
        std::int64_t stride = 0;
        std::int64_t most = 0;
        /// How far the axes with shorter strides go.
        std::int64_t reach_below = 0;
        /// Of this stride and the shorter ones, but for 1.
        std::int64_t divisor = 0;
    };

    /// Keeps the axes sorted by stride, with equal strides joined.
    std::int64_t add_axis(std::int64_t stride, std::int64_t most) {
        axis_steps* const place =
            std::find_if(axes_.begin(), axes_.end(), [&](axis_steps const& axis) { return axis.stride >= stride; });
        if (place == axes_.end() || place->stride != stride) {
            axes_.push_back({});
            std::copy_backward(place, axes_.end() - 1, axes_.end());
            *place = {stride};
        }
        place->most += most;
        return stride * most;
    }

    /// `distance` is within the reach of the axes up to `level`.
    overlap search(std::size_t level, std::int64_t distance) {
        if (level == 0) {
            return overlap::certain;
        }
        axis_steps const& axis = axes_[level];
        if (distance % axis.divisor > axes_[0].most) {
            return overlap::none;
        }
        std::int64_t const fewest = ceil_divide(std::max<std::int64_t>(distance - axis.reach_below, 0), axis.stride);
        for (std::int64_t steps = std::min(axis.most, distance / axis.stride); steps >= fewest; --steps) {
            overlap const found =
                --budget_ < 0 ? overlap::undecided : search(level - 1, distance - steps * axis.stride);
            if (found != overlap::none) {
                return found;
            }
        }
        return overlap::none;
    }

    bounded_vector<axis_steps, 2 * most_axes + 1> axes_;
    int budget_ = 1 << 20;
};

KERNELMILL_INLINE overlap find_overlap(tensor_argument const& first, int first_element_bytes,
                                       tensor_argument const& second, int second_element_bytes) {
    overlap_search search;
    search.add_view(first, first_element_bytes);
    // A distance below zero wraps round to one that is out of reach.
    return search.cover(second.address + search.add_view(second, second_element_bytes) - first.address);
}

} // namespace kernelmill::detail
