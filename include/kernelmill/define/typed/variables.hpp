// What a tile program keeps its values in, and what it can ask about where it runs.
#pragma once

#include <kernelmill/define/typed/apply.hpp>
#include <kernelmill/define/typed/indexing.hpp>

namespace kernelmill {

namespace detail::typed {

template <fixed_string Name, class Element, variable_home Home, int Padding, fixed_string... Axes>
struct variable : operand_base {
    static constexpr auto name = Name;
    static constexpr role plays = Home == variable_home::counter ? role::counter : role::variable;
    using axes = kind_set<dim<Axes>...>;
    using known = facts<Element, axes, kind_set<variable>, kind_set<term::variable>>;
    static constexpr std::array<std::string_view, sizeof...(Axes)> axis_names{dim<Axes>::name.view()...};
    static constexpr recipe steps = with_type<Element>(
        {.what = recipe::step::variable, .home = Home, .padding = Padding, .name = name.view(), .axes = axis_names});
    static constexpr std::size_t number_count = 0;
    static constexpr numbers<0> written{};

    /// These give a statement, and change nothing here.
    constexpr auto operator=(auto const& assigned) const { return kernelmill::store(*this, assigned); }
    constexpr auto operator+=(auto const& added) const { return *this = apply_function<function::add>(*this, added); }
    constexpr auto operator-=(auto const& taken) const {
        return *this = apply_function<function::subtract>(*this, taken);
    }
    constexpr auto operator*=(auto const& factor) const {
        return *this = apply_function<function::multiply>(*this, factor);
    }
    constexpr auto operator/=(auto const& divisor) const {
        return *this = apply_function<function::divide>(*this, divisor);
    }
};

template <class Variable>
struct earlier_part : operand_base {
    using known = typename Variable::known;
    static constexpr recipe steps{.what = recipe::step::earlier, .operands = {&Variable::steps}};
    static constexpr std::size_t number_count = 0;
    static constexpr numbers<0> written{};
};

template <fixed_string Name, class Element, variable_home Home, int Padding, fixed_string... Axes>
constexpr auto declare_variable() {
    if constexpr (decltype(check_declaration<Name, Element, Axes...>()) finding; finding.wrong) {
        return report<decltype(finding)>();
    } else {
        return variable<Name, Element, Home, Padding, Axes...>{};
    }
}

} // namespace detail::typed

/// One tile along each of its dimensions, in registers. It starts at zero. With no type, it takes that of the first
/// value assigned to it.
template <fixed_string Name, class Element = any_type, fixed_string... Axes>
constexpr auto variable(dim<Axes>... /*axes*/) {
    return detail::typed::declare_variable<Name, Element, detail::variable_home::registers, swizzled_rows, Axes...>();
}

/// The same in LDS, with the last dimension contiguous. It must be assigned before it is read, and can be indexed.
template <fixed_string Name, class Element, int Padding = swizzled_rows, fixed_string... Axes>
constexpr auto lds_tile(dim<Axes>... /*axes*/) {
    return detail::typed::declare_variable<Name, Element, detail::variable_home::lds, Padding, Axes...>();
}

/// In the rule that joins the parts of a loop: what the trips before this part's left in a variable. In that of a scan
/// or a reduction: the combination of some places just before its own.
template <class Variable>
    requires(Variable::plays == detail::typed::role::variable &&
             Variable::steps.home == detail::variable_home::registers)
constexpr auto earlier(Variable const& /*variable*/) {
    return detail::typed::earlier_part<Variable>{};
}

/// For `km::range`.
template <fixed_string Name, class Element = u32>
    requires std::same_as<Element, u32> || std::same_as<Element, i32>
constexpr auto counter() {
    return detail::typed::declare_variable<Name, Element, detail::variable_home::counter, swizzled_rows>();
}

/// A dimension with one element for each work-item of the workgroup.
inline constexpr dim<detail::work_item_name> work_item{};

/// A u32. The last dimension of the grid counts fastest, unless the grid is a contraction's or is dealt to chiplets.
inline constexpr detail::typed::place<detail::term::place::of::workgroup, "workgroup"> workgroup_index{};

/// Which tile is the current one, as a u32.
template <fixed_string Along>
constexpr auto tile_index(dim<Along> /*along*/) {
    return detail::typed::place<detail::term::place::of::tile_index, Along>{};
}

/// The elements of a whole tile, as a u32.
template <fixed_string Along>
constexpr auto tile_size(dim<Along> /*along*/) {
    return detail::typed::place<detail::term::place::of::tile_size, Along>{};
}

/// For a starting value. It is an f32, and converts to any float.
inline constexpr float infinity = __builtin_huge_valf();

} // namespace kernelmill
