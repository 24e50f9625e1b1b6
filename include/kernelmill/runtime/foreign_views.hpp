// Views of what other libraries describe: types like std::mdspan, and DLPack's tensors. Neither header is needed.
#pragma once

#include <kernelmill/runtime/view.hpp>

#include <array>
#include <span>

namespace kernelmill {
namespace detail {

template <class Span>
concept strided_span = requires(Span const& span) {
    Span::rank();
    span.extent(0);
    span.stride(0);
    requires std::is_pointer_v<std::remove_cvref_t<decltype(span.data_handle())>>;
};

template <class Tensor>
concept dlpack_tensor = requires(Tensor const& tensor) {
    tensor.dtype.lanes;
    tensor.device.device_type;
    tensor.byte_offset;
};

/// Its extents, and its strides.
template <strided_span Span>
std::array<std::array<std::int64_t, Span::rank()>, 2> axes_of(Span const& span) {
    std::array<std::array<std::int64_t, Span::rank()>, 2> axes{};
    if constexpr (Span::rank() != 0) {
        for (std::size_t axis = 0; axis < Span::rank(); ++axis) {
            axes[0][axis] = integer(span.extent(axis)).value;
            axes[1][axis] = integer(span.stride(axis)).value;
        }
    }
    return axes;
}

inline element_type dlpack_element(int code, int bits, int lanes) {
    // The DLDataTypeCode of each element type, in their order (dlpack.h, version 1.1).
    constexpr std::array<int, std::size(all_elements)> codes{2, 4,  2,  2,  0,  1,  0,  1,  0, 1,
                                                             6, 10, 12, 11, 13, 15, 16, 17, 14};
    for (std::size_t number = 0; number < codes.size(); ++number) {
        if (codes.at(number) == code && all_elements[number].bits == bits && lanes == 1) {
            return static_cast<element_type>(number);
        }
    }
    fail("no element type is DLPack's code {} with {} bits and {} lanes", code, bits, lanes);
}

} // namespace detail

/// `span` is a std::mdspan of device memory, or has the same members.
template <detail::strided_span Span>
auto view_of(Span const& span) {
    auto const [extents, strides] = detail::axes_of(span);
    return view(span.data_handle(), extents, strides);
}

/// For elements of another library's type, such as `__half`.
template <detail::strided_span Span>
auto view_of(element_type type, Span const& span) {
    if (int const bytes = sizeof(*span.data_handle()); bytes != (bits_of(type) + 7) / 8) {
        detail::fail("the span's elements have {} bytes, so they are not {}", bytes, name_of(type));
    }
    auto const [extents, strides] = detail::axes_of(span);
    return view(type, span.data_handle(), extents, strides);
}

/// `tensor` is a DLTensor, whose elements of 4 or 6 bits are packed.
template <detail::dlpack_tensor Tensor>
view<any_type> view_of(Tensor const& tensor) {
    if (int const host = 1; static_cast<int>(tensor.device.device_type) == host) {
        detail::fail("the DLPack tensor is in the host's memory (kDLCPU); move it to the GPU");
    }
    if (tensor.ndim < 0) {
        detail::fail("the DLPack tensor has {} dimensions", tensor.ndim);
    }
    auto const rank = static_cast<std::size_t>(tensor.ndim);
    return {detail::dlpack_element(tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes),
            static_cast<std::byte*>(tensor.data) + tensor.byte_offset, std::span(tensor.shape, rank),
            std::span(tensor.strides, tensor.strides != nullptr ? rank : 0)};
}

} // namespace kernelmill
