// A tensor in device memory: an address, with extents and strides in elements.
#pragma once

#include <kernelmill/define/limits.hpp>
#include <kernelmill/define/typed/any_type.hpp>
#include <kernelmill/numeric/interleaving.hpp>
#include <kernelmill/runtime/memory/buffer.hpp>
#include <kernelmill/support/integer.hpp>

#include <iterator>

namespace kernelmill {
namespace detail {

/// One number for each axis, outermost first: in braces, or any range of integers.
struct axis_numbers {
    bounded_vector<std::int64_t, most_axes> values;

    axis_numbers() = default;
    axis_numbers(std::initializer_list<integer> numbers) { assign(numbers); }

    template <class Range>
        requires whole<std::iter_value_t<decltype(std::begin(std::declval<Range const&>()))>>
    axis_numbers(Range const& numbers) {
        assign(numbers);
    }

private:
    void assign(auto const& numbers) {
        for (integer const number : numbers) {
            if (values.size() == most_axes) {
                fail("a view has more than {} axes, which is the limit", most_axes);
            }
            values.push_back(number.value);
        }
    }
};

struct view_data {
    element_type type{};
    bool writable = false;
    std::uint64_t address = 0;
    bounded_vector<std::int64_t, most_axes> extents;
    /// None for a dense tensor whose last axis is contiguous.
    bounded_vector<std::int64_t, most_axes> strides;
    bool swizzled = false;
    int ways = 0;
    /// Only the view of a DLPack tensor knows this.
    memory_place place = {};
    /// Only the view of a buffer knows how many elements there is room for, and its device.
    bool of_buffer = false;
    std::size_t room = 0;
    driver const* owner = nullptr;
};

} // namespace detail

/// Owns nothing. `T` is an element type or `any_type`, const if the kernel may only read. Without strides the tensor is
/// dense, and its last axis is contiguous.
template <class T>
class view {
    using plain = std::remove_const_t<T>;
    static constexpr bool untyped = std::same_as<plain, any_type>;
    static_assert(element<plain> || untyped, "a view's elements are of a type such as km::f32; for raw bytes, give "
                                             "the km::element_type as the first argument");

    using numbers = detail::axis_numbers;
    using bytes = std::conditional_t<std::is_const_v<T>, void const, void>;
    template <class Element>
    using owning = std::conditional_t<std::is_const_v<T>, buffer<Element> const, buffer<Element>>;

public:
    view(T* first, numbers const& extents, numbers const& strides = {})
        requires element<plain>
        : data_(of_pointer(element_type_of<plain>, first, extents, strides)) {}

    view(owning<plain>& elements, numbers const& extents, numbers const& strides = {})
        requires element<plain>
        : data_(of_buffer(element_type_of<plain>, memory_of(elements), extents, strides)) {}

    view(element_type type, bytes* first, numbers const& extents, numbers const& strides = {})
        requires untyped
        : data_(of_pointer(type, first, extents, strides)) {}

    view(element_type type, owning<std::byte>& memory, numbers const& extents, numbers const& strides = {})
        requires untyped
        : data_(of_buffer(type, memory_of(memory), extents, strides)) {}

    /// Of block scales in the order that `swizzle_scales` makes. The last two extents count rows and blocks. Without
    /// strides, both are padded as that function pads them.
    [[nodiscard]] view swizzled() const {
        view marked = *this;
        marked.data_.swizzled = true;
        return marked;
    }

    /// Of an input with 4-bit elements whose rows are in the order of `interleaved_place`. `ways` is 1, 2 or 4.
    [[nodiscard]] view interleaved(int ways) const {
        if (ways != 1 && ways != 2 && ways != 4) {
            detail::fail("a view is interleaved {} ways; it must be 1, 2 or 4", ways);
        }
        view marked = *this;
        marked.data_.ways = ways;
        return marked;
    }

    friend detail::view_data const& data_of(view const& seen) { return seen.data_; }
    friend void set_place(view& seen, detail::memory_place place) { seen.data_.place = place; }

private:
    static detail::view_data of_pointer(element_type type, void const* first, numbers const& extents,
                                        numbers const& strides) {
        return {type, !std::is_const_v<T>, reinterpret_cast<std::uint64_t>(first), extents.values, strides.values};
    }

    static detail::view_data of_buffer(element_type type, detail::device_memory const& memory, numbers const& extents,
                                       numbers const& strides) {
        return {.type = type,
                .writable = !std::is_const_v<T>,
                .address = memory.address(),
                .extents = extents.values,
                .strides = strides.values,
                .of_buffer = true,
                .room = memory.room_for(bits_of(type)),
                .owner = memory.owner()};
    }

    detail::view_data data_;
};

template <class T>
view(T*, detail::axis_numbers const&, detail::axis_numbers const& = {}) -> view<T>;
template <class T>
view(buffer<T>&, detail::axis_numbers const&, detail::axis_numbers const& = {}) -> view<T>;
template <class T>
view(buffer<T> const&, detail::axis_numbers const&, detail::axis_numbers const& = {}) -> view<T const>;
view(element_type, void*, detail::axis_numbers const&, detail::axis_numbers const& = {}) -> view<any_type>;
view(element_type, void const*, detail::axis_numbers const&, detail::axis_numbers const& = {}) -> view<any_type const>;
view(element_type, buffer<std::byte>&, detail::axis_numbers const&, detail::axis_numbers const& = {}) -> view<any_type>;
view(element_type, buffer<std::byte> const&, detail::axis_numbers const&, detail::axis_numbers const& = {})
    -> view<any_type const>;

} // namespace kernelmill
