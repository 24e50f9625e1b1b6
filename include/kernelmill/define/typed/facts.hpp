// What the compiler knows of a typed value. Along a chain of operations the facts soon stop changing, so each further
// operation finds its checks already instantiated.
#pragma once

#include <kernelmill/define/typed/any_type.hpp>
#include <kernelmill/define/typed/mistakes.hpp>
#include <kernelmill/define/typed/recipe.hpp>

#include <array>

namespace kernelmill::detail::typed {

template <class Set>
inline constexpr std::size_t count_of = 0;
template <class... Kinds>
inline constexpr std::size_t count_of<kind_set<Kinds...>> = sizeof...(Kinds);

template <class First, class... Rest>
std::type_identity<First> first_kind(kind_set<First, Rest...>);

template <class Set>
using first_of = typename decltype(typed::first_kind(Set{}))::type;

template <class... Sets>
struct joined {
    using type = kind_set<>;
};
template <class Set>
struct joined<Set> {
    using type = Set;
};
template <class First, class Second, class... Rest>
struct joined<First, Second, Rest...> {
    static auto join() {
        if constexpr (Second::template within<First>) {
            return typename joined<First, Rest...>::type{};
        } else if constexpr (count_of<First> == 0) {
            return typename joined<Second, Rest...>::type{};
        } else {
            return typename joined<kinds_plus<First, Second>, Rest...>::type{};
        }
    }
    using type = decltype(join());
};

/// In the order of first appearance.
template <class... Sets>
using union_of = typename joined<Sets...>::type;

template <class Element, class Dimensions, class Parameters, class Kinds, class Contractions = kind_set<>,
          class Reduced = kind_set<>>
struct facts {
    /// `any_type` if it is not known yet; that of a number is never known.
    using element = Element;
    using dimensions = Dimensions;
    /// The tensors, scalars, variables and indices that it is computed from.
    using parameters = Parameters;
    /// Of `definition_kinds`.
    using kinds = Kinds;
    using contractions = Contractions;
    /// The dimensions that are reduced along.
    using reduced = Reduced;
};

/// What a member of `facts::parameters` is. A call binds only the first two.
enum class role : std::uint8_t { tensor, scalar, variable, counter, place, tile_place };

template <role First, role Last, class... Parameters>
union_of<
    std::conditional_t<First <= Parameters::plays && Parameters::plays <= Last, kind_set<Parameters>, kind_set<>>...>
    select_roles(kind_set<Parameters...>);

template <class Parameters, role First, role Last = First>
using with_roles = decltype(typed::select_roles<First, Last>(Parameters{}));

template <class Left, class Right>
concept agreeing = std::same_as<Left, Right> || std::same_as<Left, any_type> || std::same_as<Right, any_type>;

template <class... Elements>
struct known_element {
    using type = any_type;
};
template <class First, class... Rest>
struct known_element<First, Rest...> {
    using type = std::conditional_t<element<First>, First, typename known_element<Rest...>::type>;
};

template <class Kind, class... Operands>
struct combine {
    using type =
        facts<typename known_element<typename Operands::element...>::type, union_of<typename Operands::dimensions...>,
              union_of<typename Operands::parameters...>, union_of<typename Operands::kinds..., kind_set<Kind>>,
              union_of<typename Operands::contractions...>, union_of<typename Operands::reduced...>>;
};

/// The facts of a term of this kind, from the facts of its operands.
template <class Kind, class... Operands>
using combined = typename combine<Kind, Operands...>::type;

/// The same, but for their element type and dimensions.
template <class Known, class Element, class Dimensions = typename Known::dimensions>
using changed = facts<Element, Dimensions, typename Known::parameters, typename Known::kinds,
                      typename Known::contractions, typename Known::reduced>;

/// The plain numbers in a value, from left to right.
template <std::size_t Count>
using numbers = std::array<exact_number, Count>;

/// A value that is used twice counts its numbers twice, so without a limit they could grow exponentially.
inline constexpr std::size_t most_numbers = 4096;

template <std::size_t Count>
constexpr numbers<Count> join_numbers(numbers<Count> const& only) {
    return only;
}

/// A constant expression pays for each step of a loop, but hardly for a bit cast.
template <std::size_t First, std::size_t Second, std::size_t... Rest>
constexpr auto join_numbers(numbers<First> const& first, numbers<Second> const& second, numbers<Rest> const&... rest) {
    if constexpr (Second == 0) {
        return join_numbers(first, rest...);
    } else if constexpr (First == 0) {
        return join_numbers(second, rest...);
    } else {
        struct both {
            numbers<First> front;
            numbers<Second> back;
        };
        return join_numbers(std::bit_cast<numbers<First + Second>>(both{first, second}), rest...);
    }
}

template <class Element>
constexpr recipe with_type(recipe steps) {
    if constexpr (element<Element>) {
        steps.typed = true;
        steps.type = element_type_of<Element>;
    }
    return steps;
}

} // namespace kernelmill::detail::typed
