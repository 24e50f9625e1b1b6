// Reductions along a dimension. The result lacks it, and so is broadcast back along it by name. Along
// `blocks` of a dimension the result keeps it, and is the same throughout each block.
#pragma once

#include <kernelmill/define/building/dynamic.hpp>
#include <kernelmill/define/typed/values.hpp>

namespace kernelmill {
namespace detail {
namespace typed {

template <function Which, class Operand, fixed_string Along>
struct reduced : operand_base {
    using from = combined<term::reduction, typename Operand::known>;
    using known = facts<std::conditional_t<Which == function::order_key, u32, typename from::element>,
                        kinds_minus<typename from::dimensions, kind_set<dim<Along>>>, typename from::parameters,
                        typename from::kinds, typename from::contractions,
                        union_of<typename from::reduced, kind_set<dim<Along>>>>;
    static constexpr std::size_t number_count = Operand::number_count;
    static constexpr recipe steps{.what = recipe::step::reduce,
                                  .which = Which,
                                  .has_numbers = number_count > 0,
                                  .name = dim<Along>::name.view(),
                                  .operands = {&Operand::steps}};

    numbers<number_count> written;
};

template <function Which, class Operand, fixed_string Along, int Size>
struct reduced_in_blocks : operand_base {
    using known = combined<term::block_reduction, typename Operand::known>;
    static constexpr std::size_t number_count = Operand::number_count;
    static constexpr std::array<int, 1> block{Size};
    static constexpr recipe steps{.what = recipe::step::reduce,
                                  .which = Which,
                                  .has_numbers = number_count > 0,
                                  .name = dim<Along>::name.view(),
                                  .blocks = block,
                                  .operands = {&Operand::steps}};

    numbers<number_count> written;
};

template <function Which, class Operand, fixed_string Along>
auto check_reduction() {
    if constexpr (!Operand::known::dimensions::template has<dim<Along>>) {
        return found<mistake::reduced_value_lacks_dimension<first_input<Operand>, Along>>{};
    } else {
        return check_operands<Which, Operand>();
    }
}

} // namespace typed

template <function Which, typed::value Operand, class Along>
constexpr auto reduce_along(Operand const& operand, Along /*along*/) {
    if constexpr (any_reported<Operand>) {
        return reported{};
    } else if constexpr (decltype(typed::check_reduction<Which, Operand, Along::name>()) finding; finding.wrong) {
        return report<decltype(finding)>();
    } else if constexpr (typed::block_size<Along> > 1) {
        static_assert(is_reducible_block(typed::block_size<Along>),
                      "the size of a block that is reduced is a power of two from 2 to 256");
        return typed::reduced_in_blocks<Which, Operand, Along::name, typed::block_size<Along>>{{}, operand.written};
    } else {
        return typed::reduced<Which, Operand, Along::name>{{}, operand.written};
    }
}

template <function Which>
dynamic::value reduce_along(dynamic::value const& operand, dynamic::dimension const& along) {
    return reduce_dynamic(Which, operand, along);
}

/// A value and a dimension of one form, typed or dynamic.
template <class Operand, class Along>
concept reducible = (std::same_as<Operand, dynamic::value> && std::same_as<Along, dynamic::dimension>) ||
                    (typed::value<Operand> && typed::block_size<Along> > 0);

} // namespace detail

/// Accumulated in at least 32 bits, in an order that depends only on the schedule, and rounded to the operand's type.
template <class Operand, class Along>
    requires detail::reducible<Operand, Along>
constexpr auto sum(Operand const& operand, Along const& along) {
    return detail::reduce_along<detail::function::add>(operand, along);
}

template <detail::typed::value Operand, fixed_string First, fixed_string Second, fixed_string... More>
constexpr auto sum(Operand const& /*operand*/, dim<First> /*first*/, dim<Second> /*second*/, dim<More>... /*more*/) {
    return detail::report<detail::found<detail::mistake::reduction_along_several_dimensions<First, Second, More...>>>();
}

/// NaN if any element is; minus infinity if there is none. Of booleans, whether any holds.
template <class Operand, class Along>
    requires detail::reducible<Operand, Along>
constexpr auto max(Operand const& operand, Along const& along) {
    return detail::reduce_along<detail::function::max>(operand, along);
}

/// Of booleans, whether all hold.
template <class Operand, class Along>
    requires detail::reducible<Operand, Along>
constexpr auto min(Operand const& operand, Along const& along) {
    return detail::reduce_along<detail::function::min>(operand, along);
}

/// The first place of the greatest element, as a u32. NaN is the greatest of all. With no element it is all ones.
template <class Operand, class Along>
    requires detail::reducible<Operand, Along> && (detail::typed::block_size<Along> <= 1)
constexpr auto argmax(Operand const& operand, Along const& along) {
    return detail::reduce_along<detail::function::order_key>(operand, along);
}

} // namespace kernelmill
