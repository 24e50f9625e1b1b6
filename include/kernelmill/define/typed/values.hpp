// Typed values computed from others: functions, casts and contractions. A value's type is its whole expression, but
// for its plain numbers, which are all that it holds.
#pragma once

#include <kernelmill/define/building/function_types.hpp>
#include <kernelmill/define/typed/declarations.hpp>

#include <algorithm>

namespace kernelmill {
namespace detail::typed {

template <int Number, class... Elements>
using numbered_among =
    typename known_element<std::conditional_t<element_number<Elements> == Number, Elements, any_type>...>::type;

/// The C++ type of an `operand_typing::type`.
template <int Number>
using element_numbered = numbered_among<Number, f16, bf16, f32, f64, i8, u8, i32, u32, i64, u64, boolean, i16, u16, i4,
                                        u4, e4m3, e5m2, e4m3fnuz, e5m2fnuz, e2m3, e3m2, e2m1, e8m0>;

template <element_type WrittenAs>
struct number {
    using known = facts<any_type, kind_set<>, kind_set<>, kind_set<term::constant>>;
    static constexpr recipe steps{.what = recipe::step::number, .has_numbers = true};
    static constexpr std::size_t number_count = 1;
};

template <class Operand>
struct node_for {
    using type = Operand;
};

template <plain_number Operand>
struct node_for<Operand> {
    using type = number<exact_number(Operand{}).type()>;
};

template <class Operand>
using node_of = typename node_for<Operand>::type;

template <class Operand>
constexpr auto numbers_of(Operand const& operand) {
    if constexpr (plain_number<Operand>) {
        return numbers<1>{exact_number(operand)};
    } else {
        return operand.written;
    }
}

/// An `operand_typing` in one number, so that a chain of operations shares the instantiations that take it.
template <class Node>
inline constexpr int type_code = element_number<typename Node::known::element>;

template <element_type WrittenAs>
inline constexpr int type_code<number<WrittenAs>> = -2 - static_cast<int>(WrittenAs);

constexpr operand_typing type_of_code(int code) {
    return code < -1 ? operand_typing{-2 - code, true} : operand_typing{code};
}

template <function Which, int... Codes>
inline constexpr function_typing typing_of = type_function(Which, {type_of_code(Codes)...});

template <function Which>
using function_facts =
    facts<any_type, kind_set<>, kind_set<>,
          std::conditional_t<costly_functions::has<applies<Which>>, kind_set<applies<Which>>, kind_set<>>>;

template <function Which, class... Operands>
struct applied : operand_base {
    using known = changed<combined<term::apply, typename Operands::known..., function_facts<Which>>,
                          element_numbered<typing_of<Which, type_code<Operands>...>.result>>;
    static constexpr std::size_t number_count = (Operands::number_count + ...);
    static constexpr recipe steps{.what = recipe::step::apply,
                                  .which = Which,
                                  .has_numbers = number_count > 0,
                                  .operands = {&Operands::steps...}};

    numbers<number_count> written;
};

template <class Element, class Operand, conversion How>
struct converted : operand_base {
    using known = changed<combined<term::cast, typename Operand::known>, Element>;
    static constexpr std::size_t number_count = Operand::number_count;
    static constexpr recipe steps = with_type<Element>(
        {.what = recipe::step::cast, .how = How, .has_numbers = number_count > 0, .operands = {&Operand::steps}});

    numbers<number_count> written;
};

/// An operand of a contraction, without its scales.
template <class Operand, class Summed>
struct unscaled {
    using values = Operand;
    /// Of the scales that vary along the sum; 0 without any, and otherwise as from `scale_block`.
    static constexpr int block = 0;
    using scales = Operand;
};

/// Stands for blocks whose scales no matrix instruction takes.
inline constexpr int other_block = 1;

/// The size of the blocks of a tensor that a matrix instruction could take as scales; `other_block`; or -1 for what
/// comes from no tensor with blocks along the sum.
constexpr int scale_block(recipe const& scales, std::string_view summed) {
    for (std::size_t axis = 0; axis < scales.blocks.size() && scales.what == recipe::step::tensor; ++axis) {
        if (scales.axes[axis] == summed && scales.blocks[axis] > 1) {
            return is_instruction_block(scales.blocks[axis]) && (!scales.typed || scales.type == element_type::e8m0)
                       ? scales.blocks[axis]
                       : other_block;
        }
    }
    int const operands = scales.what == recipe::step::gather || scales.what == recipe::step::cast ? 1
                         : scales.what == recipe::step::apply ? static_cast<int>(rule_of(scales.which).operands.size())
                                                              : 0;
    for (int at = 0; at < operands; ++at) {
        if (scale_block(*scales.operands[at], summed) > 0) {
            return other_block;
        }
    }
    return -1;
}

template <class Values, class Scales, class Summed>
struct unscaled<applied<function::scaled, Values, Scales>, Summed> {
    using inner = unscaled<Values, Summed>;
    using values = typename inner::values;
    static constexpr bool varies = Scales::known::dimensions::template has<Summed>;
    static constexpr int block =
        !varies             ? inner::block
        : inner::block == 0 ? scale_block(Scales::steps, Summed::name.view())
                            : std::min({inner::block, other_block, scale_block(Scales::steps, Summed::name.view())});
    using scales = std::conditional_t<varies, Scales, typename inner::scales>;
};

/// Or its type is not known yet.
template <class Value>
inline constexpr bool is_small_value =
    type_code<Value> < 0 || is_small_float(static_cast<element_type>(type_code<Value>));

/// Among the kinds of a value or a statement: it multiplies these element types, by their numbers, in such blocks.
template <int Left, int Right, int Block>
struct has_product {};

template <class Element, class Left, class Right, fixed_string Summed>
struct contracted : operand_base {
    using left = typename unscaled<Left, dim<Summed>>::values;
    using right = typename unscaled<Right, dim<Summed>>::values;
    static constexpr int given_block = unscaled<Left, dim<Summed>>::block | unscaled<Right, dim<Summed>>::block;
    static constexpr int block =
        given_block == 0 || (is_instruction_block(given_block) && is_small_value<left> && is_small_value<right>)
            ? given_block
            : other_block;
    using summed = dim<Summed>;
    using from = combined<term::contraction, typename Left::known, typename Right::known>;
    using known = facts<Element, kinds_minus<typename from::dimensions, kind_set<summed>>, typename from::parameters,
                        union_of<typename from::kinds, kind_set<has_product<type_code<left>, type_code<right>, block>>>,
                        union_of<typename from::contractions, kind_set<contracted>>, typename from::reduced>;
    static constexpr std::size_t number_count = Left::number_count + Right::number_count;
    static constexpr recipe steps = with_type<Element>({.what = recipe::step::contract,
                                                        .has_numbers = number_count > 0,
                                                        .name = summed::name.view(),
                                                        .operands = {&Left::steps, &Right::steps}});

    numbers<number_count> written;
};

/// The name of the first tensor or scalar that a value is computed from.
template <class Value>
inline constexpr auto first_input = first_of<typename Value::known::parameters>::name;

template <class Value>
struct offence {
    using type = std::conditional_t<Value::known::parameters::template has<Value>,
                                    mistake::named<first_input<Value>, typename Value::known::element>,
                                    mistake::computed_from<first_input<Value>, typename Value::known::element>>;
};

template <element_type WrittenAs>
struct offence<number<WrittenAs>> {
    using type = mistake::number<element_numbered<static_cast<int>(WrittenAs)>>;
};

template <class Value>
using offender = typename offence<Value>::type;

template <class Value>
inline constexpr bool awaits_store = false;

template <class Operand, conversion How>
inline constexpr bool awaits_store<converted<any_type, Operand, How>> = true;

template <int Place, class First, class... Rest>
auto pick() {
    if constexpr (Place == 0) {
        return std::type_identity<First>{};
    } else {
        return pick<Place - 1, Rest...>();
    }
}

template <int Place, class... Operands>
using operand_at = typename decltype(typed::pick<Place, Operands...>())::type;

template <function Which, class... Operands>
auto check_operands() {
    using enum function_typing::problem;
    constexpr function_typing typing = typing_of<Which, type_code<Operands>...>;
    constexpr std::size_t count = (Operands::number_count + ...);
    using culprit = offender<operand_at<typing.culprit, Operands...>>;
    constexpr auto input = first_of<union_of<typename Operands::known::parameters...>>::name;
    if constexpr (count > most_numbers) {
        return found<mistake::too_many<input, "plain numbers", count, most_numbers>>{};
    } else if constexpr ((awaits_store<Operands> || ...)) {
        using waiting = union_of<std::conditional_t<awaits_store<Operands>, kind_set<Operands>, kind_set<>>...>;
        return found<mistake::cast_to_any_type_is_not_stored<first_input<first_of<waiting>>>>{};
    } else if constexpr (typing.wrong == types_differ) {
        return found<mistake::element_types_differ<offender<operand_at<typing.model, Operands...>>, culprit>>{};
    } else if constexpr (typing.wrong == type_not_taken) {
        return found<mistake::function_does_not_take<Which, culprit>>{};
    } else if constexpr (typing.wrong == needs_fixed_type) {
        constexpr auto needed = static_cast<int>(fixed_type(rule_of(Which).operands[typing.culprit]));
        return found<mistake::operand_needs_type<culprit, element_numbered<needed>>>{};
    } else {
        return no_mistake{};
    }
}

/// True only if `check_operands` finds nothing. It instantiates no function for each operation.
template <function Which, class... Operands>
concept plainly_sound = (Operands::number_count + ...) <= most_numbers && !(awaits_store<Operands> || ...) &&
                        typing_of<Which, type_code<Operands>...>.wrong == function_typing::problem::none;

/// Or its type is not known yet.
template <class Value>
constexpr bool has_type_in(type_set types) {
    int const type = type_of_code(type_code<Value>).type;
    return type == operand_typing::unknown || (types & just(static_cast<element_type>(type))) != 0;
}

template <class Operand, class Summed>
auto check_factor() {
    using parts = unscaled<Operand, Summed>;
    using Value = typename parts::values;
    using known = typename Value::known;
    if constexpr (!known::dimensions::template has<Summed>) {
        return found<mistake::tensor_lacks_dimension<first_input<Value>, Summed::name>>{};
    } else if constexpr (!has_type_in<Value>(parts::block == 0 ? matrix_types : block_scaled_types)) {
        return found<mistake::contraction_does_not_take<offender<Value>>>{};
    } else if constexpr (parts::block < 0) {
        return found<mistake::scales_vary_along_the_sum<offender<typename parts::scales>>>{};
    } else {
        return no_mistake{};
    }
}

template <class Left, class Right>
auto check_pairing() {
    using left = typename Left::values;
    using right = typename Right::values;
    if constexpr (Left::block != 0 || Right::block != 0 ||
                  (has_type_in<left>(small_matrix_types) && has_type_in<right>(small_matrix_types))) {
        return check_operands<function::scaled, left, right>();
    } else {
        return check_operands<function::multiply, left, right>();
    }
}

template <class Element, class Left, class Right, class Summed>
auto check_contraction() {
    if constexpr (!element<Element>) {
        return found<mistake::unknown_element_type<Element>>{};
    } else {
        return first_mistake<decltype(check_factor<Left, Summed>()), decltype(check_factor<Right, Summed>()),
                             decltype(check_pairing<unscaled<Left, Summed>, unscaled<Right, Summed>>())>{};
    }
}

template <class Element, conversion How, class Operand>
auto check_conversion() {
    using from = typename Operand::known::element;
    if constexpr (!element<Element> && !std::same_as<Element, any_type>) {
        return found<mistake::unknown_element_type<Element>>{};
    } else if constexpr (awaits_store<Operand>) {
        return found<mistake::cast_to_any_type_is_not_stored<first_input<Operand>>>{};
    } else if constexpr (How == conversion::bits && element<Element> && element<from>) {
        return mistake_if<!can_reinterpret(element_type_of<from>, element_type_of<Element>),
                          mistake::cannot_reinterpret<offender<Operand>, Element>>{};
    } else {
        return no_mistake{};
    }
}

template <class Element, conversion How, class Operand>
constexpr auto convert(Operand const& operand) {
    if constexpr (any_reported<Operand>) {
        return reported{};
    } else if constexpr (decltype(typed::check_conversion<Element, How, Operand>()) finding; finding.wrong) {
        return report<decltype(finding)>();
    } else if constexpr (How != conversion::saturating && element<Element> &&
                         std::same_as<Element, typename Operand::known::element>) {
        return operand;
    } else {
        return converted<Element, Operand, How>{{}, operand.written};
    }
}

} // namespace detail::typed

/// The sum over the dimension of the products of `left` and `right`, converted to `Element`. It is accumulated
/// in f32, but in f64 for f64 and in i32 for i8.
template <class Element, detail::typed::value Left, detail::typed::value Right, fixed_string Summed>
constexpr auto contract(Left const& left, Right const& right, dim<Summed> /*summed*/) {
    namespace typed = detail::typed;
    if constexpr (detail::any_reported<Left, Right>) {
        return detail::reported{};
    } else if constexpr (decltype(typed::check_contraction<Element, Left, Right, dim<Summed>>()) finding;
                         finding.wrong) {
        return detail::report<decltype(finding)>();
    } else {
        return typed::contracted<Element, Left, Right, Summed>{{}, typed::join_numbers(left.written, right.written)};
    }
}

template <detail::typed::value Left, detail::typed::value Right, fixed_string Summed>
constexpr auto contract(Left const& /*left*/, Right const& /*right*/, dim<Summed> /*summed*/) {
    return detail::report<detail::found<detail::mistake::contraction_needs_type<Summed>>>();
}

/// A float is rounded to nearest even or, to an integer, towards zero and clamped. An integer wraps. `any_type` stands
/// for the type of the tensor that the result is stored to.
template <class Element, detail::typed::value Operand>
constexpr auto cast(Operand const& operand) {
    return detail::typed::convert<Element, detail::conversion::plain>(operand);
}

/// The same, but what is out of range becomes the nearest finite value.
template <class Element, detail::typed::value Operand>
constexpr auto saturating_cast(Operand const& operand) {
    return detail::typed::convert<Element, detail::conversion::saturating>(operand);
}

/// The same bits, as a type of the same size. For f16 and bf16, that can be the low half of a u32; for floats of under
/// 8 bits, the low bits of a u8.
template <class Element, detail::typed::value Operand>
constexpr auto reinterpret(Operand const& operand) {
    return detail::typed::convert<Element, detail::conversion::bits>(operand);
}

} // namespace kernelmill
