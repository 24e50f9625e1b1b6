// Tensors on the host with a bound on each element's error, and their copies on a device with poison all around.
#pragma once

#include <kernelmill/runtime/device.hpp>
#include <kernelmill/runtime/memory/view.hpp>

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <random>
#include <string>
#include <vector>

namespace kernelmill::test {

/// A device may give anything within `error` of `value`.
struct estimate {
    double value = 0;
    double error = 0;
};

inline double nearest(element_type type, double value) { return detail::decode(type, detail::encode(type, value)); }

/// What is exact stays so, since rounding to nearest even has one answer.
inline estimate rounded(element_type type, estimate exact) {
    double const middle = nearest(type, exact.value);
    return {middle, std::max(nearest(type, exact.value + exact.error) - middle,
                             middle - nearest(type, exact.value - exact.error))};
}

/// A place, or the extents, along every dimension of a test.
using place = std::vector<std::int64_t>;

/// Visits the places of the dimensions `axes`, the last fastest, leaving the others as in `at`.
inline void for_each_place(std::vector<int> const& axes, place const& extents, place at,
                           std::function<void(place const&)> const& visit) {
    std::int64_t count = 1;
    for (int const axis : axes) {
        count *= extents[axis];
    }
    for (std::int64_t index = 0; index < count; ++index) {
        std::int64_t rest = index;
        for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
            at[*axis] = rest % extents[*axis];
            rest /= extents[*axis];
        }
        visit(at);
    }
}

class host_tensor {
public:
    host_tensor(element_type of, std::vector<int> along, place all,
                std::function<estimate(place const&)> const& element)
        : type(of), axes(std::move(along)), extents(std::move(all)) {
        for_each_place(axes, extents, place(extents.size()),
                       [&](place const& at) { elements_.push_back(rounded(type, element(at))); });
    }

    static host_tensor random(element_type type, std::vector<int> const& axes, place const& extents,
                              std::mt19937& generator) {
        return {type, axes, extents,
                [&](place const&) { return estimate{std::uniform_real_distribution(-1.0, 1.0)(generator)}; }};
    }

    element_type type;
    std::vector<int> axes;
    place extents;

    estimate operator()(place const& at) const { return elements_[index_of(at)]; }
    std::vector<estimate> const& elements() const { return elements_; }

    std::int64_t index_of(place const& at) const {
        std::int64_t index = 0;
        for (int const axis : axes) {
            index = index * extents[axis] + at[axis];
        }
        return index;
    }

private:
    std::vector<estimate> elements_;
};

inline std::vector<int> axes_of_both(host_tensor const& left, host_tensor const& right) {
    std::vector<int> axes = left.axes;
    std::ranges::copy_if(right.axes, std::back_inserter(axes),
                         [&](int axis) { return std::ranges::count(left.axes, axis) == 0; });
    return axes;
}

inline estimate product_of(estimate a, estimate b) {
    return {a.value * b.value, std::abs(a.value) * b.error + std::abs(b.value) * a.error + a.error * b.error};
}

/// Each of the additions, in whatever order, may be off by one unit in the last place of f32.
inline host_tensor contracted(element_type type, host_tensor const& left, host_tensor const& right, int along) {
    std::vector<int> axes = axes_of_both(left, right);
    std::erase(axes, along);
    std::int64_t const depth = left.extents[along];
    return {type, axes, left.extents, [&](place at) {
                estimate sum;
                for (at[along] = 0; at[along] < depth; ++at[along]) {
                    estimate const term = product_of(left(at), right(at));
                    sum.value += term.value;
                    sum.error += term.error + std::abs(term.value) * static_cast<double>(depth) * 0x1p-23;
                }
                return rounded(element_type::f32, sum);
            }};
}

/// `sign` is 1 for the maximum, -1 for the minimum, and 0 for the sum.
inline host_tensor reduced(host_tensor const& operand, int along, int sign) {
    std::vector<int> axes = operand.axes;
    std::erase(axes, along);
    std::int64_t const length = operand.extents[along];
    return {operand.type, axes, operand.extents, [&](place at) {
                estimate result{sign == 0 ? 0 : -sign * std::numeric_limits<double>::infinity()};
                for (at[along] = 0; at[along] < length; ++at[along]) {
                    estimate const next = operand(at);
                    double const rounding = detail::is_float(operand.type)
                                                ? std::abs(next.value) * static_cast<double>(length) * 0x1p-24
                                                : 0;
                    result = sign == 0 ? estimate{result.value + next.value, result.error + next.error + rounding}
                                       : estimate{sign * std::max(sign * result.value, sign * next.value),
                                                  std::max(result.error, next.error)};
                }
                return rounded(element_type::f32, result);
            }};
}

/// Where a tensor lies in its buffer, in elements.
struct placement {
    std::int64_t offset = 0;
    std::int64_t last_stride = 1;
    /// Added to every other stride.
    std::int64_t padding = 0;
    /// Added to the outermost stride, and never touched.
    std::int64_t gap = 0;
};

/// All else in the buffer, up to the gaps, is NaN. The buffer ends with the last element.
class device_tensor {
public:
    device_tensor(device where, host_tensor const& shape, placement how)
        : device_(std::move(where)), type_(shape.type), axes_(shape.axes), all_extents_(shape.extents),
          offset_(how.offset), strides_(axes_.size()) {
        std::int64_t stride = how.last_stride;
        std::int64_t span = 1;
        for (std::size_t axis = axes_.size(); axis-- > 0;) {
            std::int64_t const extent = all_extents_[axes_[axis]];
            extents_.insert(extents_.begin(), extent);
            bool const spaced = axis == 0 && axes_.size() > 1 && how.gap > 0;
            strides_[axis] = stride + (spaced ? how.gap : 0);
            slabs_ = spaced ? extent : 1;
            span += spaced ? 0 : std::max<std::int64_t>(extent - 1, 0) * stride;
            stride = stride * std::max<std::int64_t>(extent, 1) + how.padding;
        }
        slab_bytes_ = (offset_ + span) * bytes();
        slab_step_ = slabs_ > 1 ? strides_[0] * bytes() : slab_bytes_;
        memory_ = device_.allocate<std::byte>(std::max<std::int64_t>(slabs_ - 1, 0) * slab_step_ + slab_bytes_);
        write(poison());
    }

    void fill(host_tensor const& values) {
        std::vector<std::byte> image = poison();
        for_each_place(axes_, all_extents_, all_extents_, [&](place const& at) {
            std::uint64_t const bits = detail::encode(type_, values(at).value);
            std::memcpy(&image[byte_of(at)], &bits, bytes());
        });
        write(image);
    }

    kernelmill::view<any_type> view() { return {type_, memory_.data() + offset_ * bytes(), extents_, strides_}; }

    /// With a stride of 0 along an axis that has one element.
    kernelmill::view<any_type> view_repeating(int along, std::int64_t count) {
        auto const axis = std::ranges::find(axes_, along) - axes_.begin();
        place extents = extents_;
        place strides = strides_;
        extents[axis] = count;
        strides[axis] = 0;
        return {type_, memory_.data() + offset_ * bytes(), extents, strides};
    }

    /// Describes the first wrong element or overwritten poison; empty if there is none.
    std::string difference_from(host_tensor const& expected) const {
        return first_fault([&](place const& at, double found) {
            estimate const wanted = rounded(type_, expected(at));
            return std::abs(found - wanted.value) <= wanted.error
                       ? ""
                       : fmt::format("not {} within {}", wanted.value, wanted.error);
        });
    }

    /// The same, where `judge` says what is wrong with an element, if anything.
    std::string first_fault(std::function<std::string(place const&, double)> const& judge) const {
        std::vector<std::byte> image;
        for (std::int64_t slab = 0; slab < slabs_; ++slab) {
            std::ranges::copy(device_.read(memory_, slab * slab_step_, slab_bytes_), std::back_inserter(image));
        }
        std::string first;
        for_each_place(axes_, all_extents_, place(all_extents_.size()), [&](place const& at) {
            std::uint64_t bits = 0;
            std::memcpy(&bits, &image[byte_of(at)], bytes());
            std::memset(&image[byte_of(at)], 0xff, bytes());
            double const found = detail::decode(type_, bits);
            if (std::string const fault = first.empty() ? judge(at, found) : ""; !fault.empty()) {
                first = fmt::format("at {}: {}, {}", at, found, fault);
            }
        });
        return first.empty() && image != poison() ? "a byte between the elements was overwritten" : first;
    }

private:
    std::int64_t bytes() const { return bits_of(type_) / 8; }
    std::vector<std::byte> poison() const { return std::vector(slabs_ * slab_bytes_, std::byte{0xff}); }

    /// In an image that leaves out the gaps.
    std::int64_t byte_of(place const& at) const {
        std::int64_t byte = offset_ * bytes();
        for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
            byte += at[axes_[axis]] * (axis == 0 && slabs_ > 1 ? slab_bytes_ : strides_[axis] * bytes());
        }
        return byte;
    }

    void write(std::vector<std::byte> const& image) {
        for (std::int64_t slab = 0; slab < slabs_; ++slab) {
            device_.write(memory_, slab * slab_step_, std::span(image).subspan(slab * slab_bytes_, slab_bytes_));
        }
    }

    device device_;
    element_type type_;
    std::vector<int> axes_;
    place all_extents_;
    std::int64_t offset_;
    place extents_;
    place strides_;
    std::int64_t slabs_ = 1;
    std::int64_t slab_bytes_ = 0;
    std::int64_t slab_step_ = 0;
    buffer<std::byte> memory_;
};

} // namespace kernelmill::test
