// Small floats as they lie in device memory, made on the host: packed, and in blocks that share a scale by the rule of
// OCP's "Microscaling Formats" 1.0, 6.3.
#pragma once

#include <kernelmill/numeric/element_type.hpp>
#include <kernelmill/support/error.hpp>

#include <cstddef>
#include <span>
#include <vector>

namespace kernelmill {

struct matrix_shape {
    std::size_t rows = 1;
    std::size_t columns = 1;
};

namespace detail {

/// Code number `at` of a type of at most 8 bits. These two throw if the bytes end before it does.
KERNELMILL_INLINE unsigned code_at(element_type type, std::span<std::byte const> bytes, std::size_t at);
KERNELMILL_INLINE void set_code_at(element_type type, std::span<std::byte> bytes, std::size_t at, unsigned code);

/// A `microscaled` whose type is a value.
struct microscaled_codes {
    element_type type{};
    matrix_shape shape;
    /// The elements that share a scale. At the edges a block may be cut short.
    matrix_shape block;
    /// In elements, from one row to the next: each starts on a byte.
    std::size_t stride = 0;
    /// The codes, row by row, packed from the low bit of each byte up.
    std::vector<std::byte> elements;
    /// Row by row.
    std::vector<e8m0> scales;

    std::size_t size() const { return shape.rows * shape.columns; }
    KERNELMILL_INLINE matrix_shape scale_shape() const;

    /// Element `at` of the values that were quantised, times its scale, which is exact.
    KERNELMILL_INLINE double operator[](std::size_t at) const;

protected:
    KERNELMILL_INLINE unsigned code(std::size_t at) const;
};

KERNELMILL_INLINE microscaled_codes quantize_codes(element_type type, std::span<float const> values, matrix_shape shape,
                                                   matrix_shape block);

template <class Element>
concept small_element = is_small_float(element_type_of<Element>) && !std::same_as<Element, e8m0>;
template <class Element>
concept coded_element = small_element<Element> || is_packed(element_type_of<Element>);

/// `by` is the function that needs one.
KERNELMILL_INLINE void check_small_element(element_type type, std::string_view by);

} // namespace detail

template <class Element>
struct microscaled : detail::microscaled_codes {
    Element element(std::size_t at) const { return Element::from_bits(code(at)); }
};

/// Of a matrix that lies row by row. A block has 16 or 32 elements, along a row or, as {32, 1}, down a column. The
/// scale brings its largest size to the element type's top exponent. Elements are then rounded to nearest even and
/// saturated. A block that holds NaN or infinity gets a NaN scale.
template <detail::small_element Element>
microscaled<Element> quantize(std::span<float const> values, matrix_shape shape, matrix_shape block = {1, 32}) {
    return {detail::quantize_codes(element_type_of<Element>, values, shape, block)};
}

/// Of one row, or of rows that are whole blocks.
template <detail::small_element Element>
microscaled<Element> quantize(std::span<float const> values, std::size_t block = 32) {
    if (block != 0 && values.size() % block != 0) {
        detail::fail("{} values are not whole blocks of {}; give km::quantize their rows and columns", values.size(),
                     block);
    }
    return quantize<Element>(values, {1, values.size()}, {1, block});
}

/// From the low bit of each byte up. The bits after the last code are zero.
template <detail::coded_element Element>
std::vector<std::byte> pack(std::span<Element const> values) {
    std::vector<std::byte> bytes(detail::bytes_of(element_type_of<Element>, std::ssize(values)));
    for (std::size_t at = 0; at < values.size(); ++at) {
        detail::set_code_at(element_type_of<Element>, bytes, at, values[at].bits());
    }
    return bytes;
}

/// Every whole code in the bytes.
template <detail::coded_element Element>
std::vector<Element> unpack(std::span<std::byte const> bytes) {
    std::vector<Element> values(bytes.size() * 8 / Element::bit_count);
    for (std::size_t at = 0; at < values.size(); ++at) {
        values[at] = Element::from_bits(detail::code_at(element_type_of<Element>, bytes, at));
    }
    return values;
}

/// Scales that lie row by row, a column for each block, in the pre-swizzled order. They are padded with ones, to a
/// multiple of 32 rows and of 8 columns.
KERNELMILL_INLINE std::vector<e8m0> swizzle_scales(std::span<e8m0 const> scales, matrix_shape shape);

} // namespace kernelmill

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/numeric/microscaling.ipp>
#endif
