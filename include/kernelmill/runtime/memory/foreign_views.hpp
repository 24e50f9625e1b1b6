// Views of what other libraries describe: types like std::mdspan, and DLPack's tensors. Neither header is needed.
#pragma once

#include <kernelmill/runtime/memory/view.hpp>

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
    if constexpr (requires { typename Span::reference; }) {
        static_assert(std::is_reference_v<typename Span::reference>,
                      "the span's accessor computes its elements, and a kernel reads them as they lie in memory");
    }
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
    constexpr std::array<int, std::size(all_elements)> codes{2, 4, 2, 2,  0,  1,  0,  1,  0,  1,  6, 0,
                                                             1, 0, 1, 10, 12, 11, 13, 15, 16, 17, 14};
    for (std::size_t number = 0; number < codes.size(); ++number) {
        if (codes.at(number) == code && all_elements[number].bits == bits &&
            (lanes == 1 || (lanes == 2 && bits == 4))) {
            return static_cast<element_type>(number);
        }
    }
    fail("no element type is DLPack's code {} with {} bits and {} lanes", code, bits, lanes);
}

/// By DLDeviceType.
inline memory_place dlpack_place(int type, int index) {
    switch (type) {
    case 2: return {memory_place::runtime::cuda, index};
    case 10: return {memory_place::runtime::hip, index};
    case 13: return {memory_place::runtime::cuda_managed, index};
    case 1:
    case 3:
    case 11:
        fail("the DLPack tensor is in the host's memory ({}); move it to the GPU", type == 1   ? "kDLCPU"
                                                                                   : type == 3 ? "kDLCUDAHost"
                                                                                               : "kDLROCMHost");
    default:
        fail("the DLPack tensor has device type {}, which is neither kDLCUDA nor kDLROCM; move it to the GPU", type);
    }
}

/// From counting bytes that hold two elements, as PyTorch's float4_e2m1fn_x2 does, to counting the elements.
inline void split_pairs(bounded_vector<std::int64_t, most_axes>& extents,
                        bounded_vector<std::int64_t, most_axes>& strides) {
    if (!strides.empty() && strides.back() != 1 && extents.back() > 1) {
        fail("the DLPack tensor holds pairs, which lie along its last axis, but that has stride {}; give it with its "
             "contiguous axis last",
             strides.back());
    }
    if (extents.empty()) {
        extents.push_back(1);
    }
    auto const twice = [](std::int64_t& pairs) {
        if (std::int64_t const given = pairs; __builtin_mul_overflow(given, 2, &pairs)) {
            fail("the DLPack tensor has an extent or a stride of {} pairs, which no address space holds", given);
        }
    };
    twice(extents.back());
    for (std::int64_t& stride : strides) {
        twice(stride);
    }
    if (!strides.empty()) {
        strides.back() = 1;
    }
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
    if (detail::is_packed(type)) {
        detail::fail("a span's elements take whole bytes, but {} is packed; give km::view the type, the pointer, and "
                     "extents that count elements",
                     name_of(type));
    }
    if (int const bytes = sizeof(*span.data_handle()); bytes != (bits_of(type) + 7) / 8) {
        detail::fail("the span's elements have {} bytes, so they are not {}", bytes, name_of(type));
    }
    auto const [extents, strides] = detail::axes_of(span);
    return view(type, span.data_handle(), extents, strides);
}

/// `tensor` is a DLTensor, whose elements of 4 or 6 bits are packed. With two lanes of 4 bits, the view's last extent
/// is twice the tensor's. The call checks its device.
template <detail::dlpack_tensor Tensor>
view<any_type> view_of(Tensor const& tensor) {
    detail::memory_place const place =
        detail::dlpack_place(static_cast<int>(tensor.device.device_type), tensor.device.device_id);
    if (tensor.ndim < 0) {
        detail::fail("the DLPack tensor has {} dimensions", tensor.ndim);
    }
    auto const rank = static_cast<std::size_t>(tensor.ndim);
    element_type const type = detail::dlpack_element(tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes);
    detail::axis_numbers extents = std::span(tensor.shape, rank);
    detail::axis_numbers strides = std::span(tensor.strides, tensor.strides != nullptr ? rank : 0);
    if (tensor.dtype.lanes == 2) {
        detail::split_pairs(extents.values, strides.values);
    }
    view<any_type> seen(type, static_cast<std::byte*>(tensor.data) + tensor.byte_offset, extents, strides);
    set_place(seen, place);
    return seen;
}

} // namespace kernelmill
