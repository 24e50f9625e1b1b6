// Where an element is, and elements at places that the kernel computes: gathers and scatters.
#pragma once

#include <kernelmill/define/typed/functions.hpp>
#include <kernelmill/define/typed/kernel.hpp>

namespace kernelmill {

namespace detail::typed {

template <term::place::of What, fixed_string Along>
struct place : operand_base {
    static constexpr auto name = Along;
    static constexpr role plays = What < term::place::of::tile_index ? role::place : role::tile_place;
    using known = facts<u32, std::conditional_t<What == term::place::of::position, kind_set<dim<Along>>, kind_set<>>,
                        kind_set<place>, kind_set<term::place>>;
    static constexpr recipe steps{.what = recipe::step::place, .place = What, .name = name.view()};
    static constexpr std::size_t number_count = 0;
    static constexpr numbers<0> written{};
};

template <class Tensor, fixed_string Along>
struct stride_of : operand_base {
    using known = changed<combined<term::place, typename Tensor::known>, i64, kind_set<>>;
    static constexpr recipe steps{.what = recipe::step::place,
                                  .place = term::place::of::stride,
                                  .name = dim<Along>::name.view(),
                                  .operands = {&Tensor::steps}};
    static constexpr std::size_t number_count = 0;
    static constexpr numbers<0> written{};
};

template <class Source, class Axes, class... Places>
struct gathered;

template <class Source, class... Axes, class... Places>
struct gathered<Source, kind_set<Axes...>, Places...> : operand_base {
    using known =
        changed<combined<term::gather, typename Source::known, typename Places::known...>,
                typename Source::known::element,
                union_of<typename Places::known::dimensions..., kinds_minus<typename Source::axes, kind_set<Axes...>>>>;
    static constexpr std::size_t number_count = (Places::number_count + ...);
    static constexpr std::array<std::string_view, sizeof...(Axes)> axis_names{Axes::name.view()...};
    static constexpr recipe steps{.what = recipe::step::gather,
                                  .has_numbers = number_count > 0,
                                  .axes = axis_names,
                                  .operands = {&Source::steps, &Places::steps...}};

    numbers<number_count> written;
};

template <class Source, class Axes, class... Places>
struct whole_of<gathered<Source, Axes, Places...>> {
    using type = Source;
};

template <class Source>
concept addressable = Source::plays == role::tensor || (Source::steps.home == variable_home::lds);

template <class Source, class... Places, class... Axes>
auto check_gather(kind_set<Axes...> /*axes*/) {
    if constexpr (!addressable<Source> || sizeof...(Axes) == 0 || sizeof...(Axes) > most_indexed_axes) {
        return found<mistake::cannot_be_indexed<first_input<Source>>>{};
    } else {
        return first_mistake<
            mistake_if<!Source::axes::template has<Axes> || (uses_of<Axes::name, Axes...> > 1),
                       mistake::indexed_tensor_lacks_dimension<Source::name, Axes::name>>...,
            mistake_if<!has_type_in<Places>(integer_types), mistake::index_is_not_an_integer<offender<Places>>>...,
            decltype(check_operands<function::abs, Places>())...>{};
    }
}

} // namespace detail::typed

/// The place of each element along the dimension, from 0, as a u32.
template <fixed_string Along>
constexpr auto index(dim<Along> /*along*/) {
    return detail::typed::place<detail::term::place::of::position, Along>{};
}

/// A u32.
template <fixed_string Along>
constexpr auto extent(dim<Along> /*along*/) {
    return detail::typed::place<detail::term::place::of::extent, Along>{};
}

/// In elements, as an i64. It is 0 along a dimension that has one element.
template <class Tensor, fixed_string Along>
    requires(Tensor::plays == detail::typed::role::tensor)
constexpr auto stride(Tensor /*tensor*/, dim<Along> /*along*/) {
    if constexpr (!Tensor::axes::template has<dim<Along>>) {
        return detail::report<detail::found<detail::mistake::indexed_tensor_lacks_dimension<Tensor::name, Along>>>();
    } else {
        return detail::typed::stride_of<Tensor, Along>{};
    }
}

/// Places for a gather or a scatter: `start` and those after it, along the dimension. Past `length` they are out of
/// range. Both are integers.
template <fixed_string Along>
constexpr auto part(dim<Along> along, detail::typed::value auto const& start, detail::typed::value auto const& length) {
    return kernelmill::select(kernelmill::index(along) < kernelmill::saturating_cast<u32>(length),
                              kernelmill::index(along) + kernelmill::cast<u32>(kernelmill::saturating_cast<i32>(start)),
                              ~0U);
}

/// `km::gather(table, word = ids)` has the dimensions of `ids` in place of `word`. A place out of range gives zero.
template <detail::typed::value Source, fixed_string... Axes, class... Places>
constexpr auto gather(Source const& /*source*/, detail::typed::indexed<Axes, Places> const&... places) {
    namespace typed = detail::typed;
    using axes = detail::kind_set<dim<Axes>...>;
    if constexpr (detail::any_reported<Source, Places...>) {
        return detail::reported{};
    } else if constexpr (decltype(typed::check_gather<Source, Places...>(axes{})) finding; finding.wrong) {
        return detail::report<decltype(finding)>();
    } else {
        return typed::gathered<Source, axes, Places...>{{}, typed::join_numbers(places.place.written...)};
    }
}

/// Stores to the elements that `gather` would read. A place out of range is dropped. Where places are equal, one of
/// the values is kept.
template <detail::typed::value Target, class Value, fixed_string... Axes, class... Places>
constexpr auto scatter(Target const& target, Value const& value,
                       detail::typed::indexed<Axes, Places> const&... places) {
    return kernelmill::store(kernelmill::gather(target, places...), value);
}

/// These update a tensor, or a gather of one, that the kernel accesses in no other way.
template <detail::typed::value Target, class Value>
constexpr auto atomic_add(Target const& target, Value const& value) {
    return detail::typed::as_update<detail::update::add>(kernelmill::store(target, value));
}
template <detail::typed::value Target, class Value>
constexpr auto atomic_min(Target const& target, Value const& value) {
    return detail::typed::as_update<detail::update::min>(kernelmill::store(target, value));
}
template <detail::typed::value Target, class Value>
constexpr auto atomic_max(Target const& target, Value const& value) {
    return detail::typed::as_update<detail::update::max>(kernelmill::store(target, value));
}

/// Where places are equal, all of the values are added.
template <detail::typed::value Target, class Value, fixed_string... Axes, class... Places>
constexpr auto scatter_add(Target const& target, Value const& value,
                           detail::typed::indexed<Axes, Places> const&... places) {
    return kernelmill::atomic_add(kernelmill::gather(target, places...), value);
}

} // namespace kernelmill
