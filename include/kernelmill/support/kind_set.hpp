// Sets of kinds (types), computed with Boost.Hana, and a visit that instantiates only the kinds of one set.
#pragma once

#include <kernelmill/support/kind_holder.hpp>

#include <boost/hana/bool.hpp>
#include <boost/hana/filter.hpp>
#include <boost/hana/tuple.hpp>
#include <boost/hana/type.hpp>
#include <boost/hana/unpack.hpp>

#include <cstdint>
#include <string_view>
#include <type_traits>

namespace kernelmill::detail {

template <class... Kinds>
struct kind_set {
    template <class Kind>
    static constexpr bool has = (std::is_same_v<Kind, Kinds> || ...);

    template <class Other>
    static constexpr bool within = (Other::template has<Kinds> && ...);

    using variant = kind_variant<Kinds...>;
    using tag = kind_tag<Kinds...>;
};

template <class Set, class Wanted, bool Keep>
struct select_kinds;

template <class... Kinds, class Wanted, bool Keep>
struct select_kinds<kind_set<Kinds...>, Wanted, Keep> {
    struct test {
        template <class Type>
        constexpr auto operator()(Type /*kind*/) const {
            return boost::hana::bool_c<Wanted::template has<typename Type::type> == Keep>;
        }
    };
    using type = typename decltype(boost::hana::unpack(boost::hana::filter(boost::hana::tuple_t<Kinds...>, test{}),
                                                       boost::hana::template_<kind_set>))::type;
};

/// Most selections keep all or nothing, and these spare the compiler the filter.
template <class... Kinds, class Wanted, bool Keep>
    requires((Wanted::template has<Kinds> == Keep) && ...)
struct select_kinds<kind_set<Kinds...>, Wanted, Keep> {
    using type = kind_set<Kinds...>;
};

template <class... Kinds, class Wanted, bool Keep>
    requires(sizeof...(Kinds) != 0 && ((Wanted::template has<Kinds> != Keep) && ...))
struct select_kinds<kind_set<Kinds...>, Wanted, Keep> {
    using type = kind_set<>;
};

/// The kinds of `Order` that `Set` has, in the order of `Order`: equal sets become the same type.
template <class Order, class Set>
using kinds_in = typename select_kinds<Order, Set, true>::type;

template <class Set, class Removed>
using kinds_minus = typename select_kinds<Set, Removed, false>::type;

template <class... Left, class... Right>
kind_set<Left..., Right...> join_kinds(kind_set<Left...>, kind_set<Right...>);

template <class Set, class Added>
using kinds_plus = decltype(join_kinds(Set{}, kinds_minus<Added, Set>{}));

template <class Kind, class Visitor>
struct unhandled_kind {
    static_assert(
        requires(Visitor& visitor, Kind const& kind) { visitor(kind); },
        "this stage can hold the kind named above: give the visitor an overload for it");
    static constexpr bool checked = true;
};

template <class... Kinds, class Node>
constexpr bool is_among(kind_set<Kinds...> /*kinds*/, Node const& node) {
    return ((node.index() == index_in<Kinds, Node>) || ...);
}

template <template <class...> class Node, class... Kinds>
constexpr std::string_view kind_name(Node<Kinds...> const& node) {
    constexpr std::string_view names[]{Kinds::name...};
    return names[node.index()];
}

/// Calls the overload of `visitor` for the kind that `node` holds, which must be one of `Kinds`. It is one function,
/// where std::visit is several for each kind.
template <class Result = void, class... Kinds, class Node, class Visitor>
Result visit_kinds(kind_set<Kinds...> kinds, Node const& node, Visitor&& visitor) {
    static_assert((unhandled_kind<Kinds, std::remove_reference_t<Visitor>>::checked && ...));
    std::size_t const index = node.index();
    ensure(is_among(kinds, node), "a node has kind {}, which its stage cannot hold", index);
    if constexpr (std::is_void_v<Result>) {
        static_cast<void>(((index == index_in<Kinds, Node> && (visitor(held_as<Kinds>(node)), true)) || ...));
    } else {
        Result result{};
        static_cast<void>(((index == index_in<Kinds, Node> && (result = visitor(held_as<Kinds>(node)), true)) || ...));
        return result;
    }
}

/// The same, for whatever kind it holds.
template <class Result = void, template <class...> class Node, class... Kinds, class Visitor>
Result visit_any(Node<Kinds...> const& node, Visitor&& visitor) {
    return visit_kinds<Result>(kind_set<Kinds...>{}, node, visitor);
}

} // namespace kernelmill::detail
