// PyTorch's tensors, read through their Python attributes, so that the module depends on no version of libtorch.
#pragma once

#include <kernelmill/runtime/memory/foreign_views.hpp>

#include <fmt/ranges.h>
#include <nanobind/nanobind.h>

#include <algorithm>
#include <string_view>
#include <vector>

namespace kernelmill::python {

namespace nb = nanobind;
using detail::fail;
using numbers = detail::bounded_vector<std::int64_t, detail::most_axes>;

std::string listed(auto const& items) { return fmt::format("{}", fmt::join(items, ", ")); }

/// Python finds an attribute fastest by an interned name.
inline nb::handle interned(char const* name) { return PyUnicode_InternFromString(name); }

inline element_type element_of(nb::handle dtype) {
    // Each dtype is one object, which lasts as long as the process. The GIL guards the list.
    static std::vector<std::pair<PyObject*, element_type>> seen;
    for (auto const& [object, type] : seen) {
        if (object == dtype.ptr()) {
            return type;
        }
    }
    using enum element_type;
    // clang-format off
    static constexpr std::pair<std::string_view, element_type> known[]{
        {"float16", f16}, {"bfloat16", bf16}, {"float32", f32}, {"float64", f64}, {"bool", boolean},
        {"int8", i8}, {"int16", i16}, {"int32", i32}, {"int64", i64},
        {"uint8", u8}, {"uint16", u16}, {"uint32", u32}, {"uint64", u64},
        {"float8_e4m3fn", e4m3}, {"float8_e5m2", e5m2}, {"float8_e4m3fnuz", e4m3fnuz}, {"float8_e5m2fnuz", e5m2fnuz},
        {"float8_e8m0fnu", e8m0}, {"float4_e2m1fn_x2", e2m1}};
    // clang-format on
    std::string const printed = nb::str(dtype).c_str();
    for (auto const& [name, type] : known) {
        if (printed == fmt::format("torch.{}", name)) {
            return seen.emplace_back(dtype.ptr(), type).second;
        }
    }
    fail("kernelmill has no element type for {}", printed);
}

/// Extents and strides count elements, where those of PyTorch's float4_e2m1fn_x2 count pairs.
struct tensor {
    /// For None.
    tensor() = default;

    tensor(std::string_view called, nb::handle given) : name(called), source(nb::borrow(given)) {
        static nb::handle const dtype = interned("dtype"), data_ptr = interned("data_ptr"), shape = interned("shape"),
                                stride = interned("stride");
        if (!*this) {
            return;
        }
        type = element_of(given.attr(dtype));
        address = nb::cast<std::uintptr_t>(given.attr(data_ptr)());
        extents = numbers_of(given.attr(shape));
        strides = numbers_of(given.attr(stride)());
        if (type == element_type::e2m1) {
            detail::split_pairs(extents, strides);
        }
    }

    explicit operator bool() const { return source && !source.is_none(); }
    std::size_t rank() const { return extents.size(); }
    bool has_extents(numbers const& wanted) const { return std::ranges::equal(extents, wanted); }

    std::int64_t count() const {
        std::int64_t product = 1;
        for (std::int64_t const extent : extents) {
            product *= extent;
        }
        return product;
    }

    /// From its first element to its last. PyTorch has no negative strides.
    std::span<std::byte> bytes() const {
        if (!*this || count() == 0) {
            return {};
        }
        std::int64_t spanned = 1;
        for (std::size_t axis = 0; axis < rank(); ++axis) {
            spanned += (extents[axis] - 1) * strides[axis];
        }
        return {reinterpret_cast<std::byte*>(address), // NOLINT(performance-no-int-to-ptr)
                static_cast<std::size_t>(detail::bytes_of(type, spanned))};
    }

    /// A copy, unless it is contiguous already.
    tensor contiguous() const { return {name, source.attr("contiguous")()}; }

    /// With all its axes but the last as one. That takes a copy if its rows are not evenly spaced.
    tensor as_rows() const {
        if (!*this) {
            return *this;
        }
        if (rank() == 0) {
            fail("{} is a single number; it must have at least one axis", name);
        }
        std::int64_t rows = 1;
        std::int64_t pitch = extents.back();
        for (std::size_t axis = rank() - 1; axis-- > 0; rows *= extents[axis]) {
            if (extents[axis] > 1 && rows == 1) {
                pitch = strides[axis];
            } else if (extents[axis] > 1 && strides[axis] != rows * pitch && count() != 0) {
                return contiguous().as_rows();
            }
        }
        tensor flat = *this;
        flat.extents = {rows, extents.back()};
        flat.strides = {pitch, strides.back()};
        return flat;
    }

    [[noreturn]] void refuse(std::string_view wanted) const {
        fail("{} is {} with the shape ({}); it must be {}", name, name_of(type), listed(extents), wanted);
    }

    std::string_view name;
    /// It keeps the memory alive.
    nb::object source;
    element_type type{};
    std::uintptr_t address = 0;
    numbers extents;
    numbers strides;

private:
    numbers numbers_of(nb::handle given) const {
        auto const all = nb::borrow<nb::tuple>(given);
        if (all.size() > detail::most_axes) {
            fail("{} has {} axes, but the limit is {}", name, all.size(), detail::most_axes);
        }
        numbers read;
        for (nb::handle const number : all) {
            read.push_back(nb::cast<std::int64_t>(number));
        }
        return read;
    }
};

} // namespace kernelmill::python
