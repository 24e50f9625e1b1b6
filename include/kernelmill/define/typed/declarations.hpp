// Dimensions, tensors and scalars: the names that a typed definition is written with.
#pragma once

#include <kernelmill/define/schedule.hpp>
#include <kernelmill/define/typed/facts.hpp>
#include <kernelmill/support/integer.hpp>

namespace kernelmill {

namespace detail::typed {

template <class T>
concept value = std::is_base_of_v<operand_base, T>;

/// What `dimension = value` gives.
template <fixed_string Dimension, class Place>
struct indexed {
    Place place;
};

} // namespace detail::typed

/// Dimensions with equal names are the same dimension.
template <fixed_string Name>
struct dim {
    static constexpr auto name = Name;

    /// For a schedule.
    constexpr dimension_value operator=(detail::integer number) const { return {name.view(), number.value}; }

    /// For a gather or a scatter.
    template <detail::typed::value Place>
    constexpr auto operator=(Place const& place) const {
        return detail::typed::indexed<Name, Place>{place};
    }
};

namespace detail::typed {

/// What `name = given` gives.
template <fixed_string Name, class Given>
struct binding {
    static constexpr auto name = Name;
    using given_type = Given;

    Given given;
};

/// Stands for something that no call takes and that cannot be kept, such as a buffer.
struct unusable {};

template <fixed_string Name, class Given>
constexpr auto bind_name(Given const& given) {
    if constexpr (std::is_trivially_copy_constructible_v<Given> && !std::is_array_v<Given>) {
        return binding<Name, Given>{given};
    } else {
        return binding<Name, unusable>{};
    }
}

template <fixed_string Name, class Element, fixed_string... Axes>
struct tensor : operand_base {
    static constexpr auto name = Name;
    static constexpr role plays = role::tensor;
    static constexpr bool is_tensor = true;
    using axes = kind_set<dim<Axes>...>;
    using known = facts<Element, axes, kind_set<tensor>, kind_set<term::tensor>>;

    static constexpr std::array<std::string_view, sizeof...(Axes)> axis_names{dim<Axes>::name.view()...};
    static constexpr recipe steps =
        with_type<Element>({.what = recipe::step::tensor, .name = name.view(), .axes = axis_names});
    static constexpr std::size_t number_count = 0;
    static constexpr numbers<0> written{};

    constexpr auto operator=(auto const& given) const { return typed::bind_name<Name>(given); }
};

/// What `blocks` gives.
template <fixed_string Name, int Size>
struct blocks_of {
    static constexpr auto name = Name;
};

template <class Axis>
inline constexpr int block_size = 0;
template <fixed_string Name>
inline constexpr int block_size<dim<Name>> = 1;
template <fixed_string Name, int Size>
inline constexpr int block_size<blocks_of<Name, Size>> = Size;

template <class Tensor, int... Sizes>
struct blocked_tensor : Tensor {
    using known =
        facts<typename Tensor::known::element, typename Tensor::axes, kind_set<blocked_tensor>, kind_set<term::tensor>>;
    static constexpr std::array<int, sizeof...(Sizes)> block_sizes{Sizes...};
    static constexpr recipe steps = [] {
        recipe with_blocks = Tensor::steps;
        with_blocks.blocks = block_sizes;
        return with_blocks;
    }();

    constexpr auto operator=(auto const& given) const { return typed::bind_name<Tensor::name>(given); }
};

template <fixed_string Name, class Element>
struct scalar : operand_base {
    static constexpr auto name = Name;
    static constexpr role plays = role::scalar;
    static constexpr bool is_tensor = false;
    using axes = kind_set<>;
    using known = facts<Element, axes, kind_set<scalar>, kind_set<term::scalar>>;

    static constexpr recipe steps = with_type<Element>({.what = recipe::step::scalar, .name = name.view()});
    static constexpr std::size_t number_count = 0;
    static constexpr numbers<0> written{};

    constexpr auto operator=(auto const& given) const { return typed::bind_name<Name>(given); }
};

constexpr bool is_usable_name(std::string_view name) {
    for (char const letter : name) {
        if (is_control(letter)) {
            return false;
        }
    }
    return !name.empty() && name.size() <= most_name_bytes;
}

template <fixed_string Tensor>
auto check_axes() {
    return no_mistake{};
}

template <fixed_string Tensor, fixed_string First, fixed_string... Rest>
auto check_axes() {
    if constexpr (!is_usable_name(First.view())) {
        return found<mistake::unusable_name<First>>{};
    } else if constexpr (kind_set<dim<Rest>...>::template has<dim<First>>) {
        return found<mistake::tensor_repeats_dimension<Tensor, First>>{};
    } else {
        return check_axes<Tensor, Rest...>();
    }
}

template <fixed_string Name, class Element, fixed_string... Axes>
auto check_declaration() {
    if constexpr (!is_usable_name(Name.view())) {
        return found<mistake::unusable_name<Name>>{};
    } else if constexpr (!element<Element> && !std::same_as<Element, any_type>) {
        return found<mistake::unknown_element_type<Element>>{};
    } else if constexpr (sizeof...(Axes) > most_axes) {
        return found<mistake::too_many<Name, "dimensions", sizeof...(Axes), most_axes>>{};
    } else {
        return check_axes<Name, Axes...>();
    }
}

} // namespace detail::typed

/// The last dimension is the contiguous one. A call binds it as `x = km::view(...)`.
template <fixed_string Name, class Element, fixed_string... Axes>
constexpr auto tensor(dim<Axes>... /*axes*/) {
    using finding = decltype(detail::typed::check_declaration<Name, Element, Axes...>());
    if constexpr (finding::wrong) {
        return detail::report<finding>();
    } else {
        return detail::typed::tensor<Name, Element, Axes...>{};
    }
}

/// As an axis of a tensor: each `Size` neighbouring places along the dimension share one element.
template <int Size, fixed_string Name>
constexpr auto blocks(dim<Name> /*along*/) {
    static_assert(detail::is_block_size(Size), "the size of a block is from 2 to 2^24");
    return detail::typed::blocks_of<Name, Size>{};
}

/// With blocks along some axes. Along those, the extent of its view counts blocks.
template <fixed_string Name, class Element, class... Axes>
    requires((detail::typed::block_size<Axes> > 0) && ...) && ((detail::typed::block_size<Axes> > 1) || ...)
constexpr auto tensor(Axes... /*axes*/) {
    using whole = decltype(kernelmill::tensor<Name, Element>(dim<Axes::name>{}...));
    if constexpr (detail::any_reported<whole>) {
        return whole{};
    } else {
        return detail::typed::blocked_tensor<whole, detail::typed::block_size<Axes>...>{};
    }
}

/// A number that each call gives, as in `alpha = 2.0f`.
template <fixed_string Name, class Element>
constexpr auto scalar() {
    using finding = decltype(detail::typed::check_declaration<Name, Element>());
    if constexpr (finding::wrong) {
        return detail::report<finding>();
    } else {
        return detail::typed::scalar<Name, Element>{};
    }
}

} // namespace kernelmill
