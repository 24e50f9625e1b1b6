// Sets of kinds (types), computed with Boost.Hana, and a visit that instantiates only the kinds of one set.
#pragma once

#include <kernelmill/support/error.hpp>

#include <boost/hana/bool.hpp>
#include <boost/hana/filter.hpp>
#include <boost/hana/tuple.hpp>
#include <boost/hana/type.hpp>
#include <boost/hana/unpack.hpp>

#include <type_traits>
#include <variant>

namespace kernelmill::detail {

template <class... Kinds>
struct kind_set {
    static constexpr auto types = boost::hana::tuple_t<Kinds...>;

    template <class Kind>
    static constexpr bool has = (std::is_same_v<Kind, Kinds> || ...);

    template <class Other>
    static constexpr bool within = (Other::template has<Kinds> && ...);

    using variant = std::variant<Kinds...>;
};

template <class Set, class Wanted, bool Keep>
struct select_kinds {
    struct test {
        template <class Type>
        constexpr auto operator()(Type /*kind*/) const {
            return boost::hana::bool_c<Wanted::template has<typename Type::type> == Keep>;
        }
    };
    using type = typename decltype(boost::hana::unpack(boost::hana::filter(Set::types, test{}),
                                                       boost::hana::template_<kind_set>))::type;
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
    static_assert(std::is_invocable_v<Visitor&, Kind const&>,
                  "this stage can hold the kind named above: give the visitor an overload for it");
    static constexpr bool checked = true;
};

/// Calls the overload of `visitor` for the kind that `node` holds, which must be one of `Kinds`.
template <class... Kinds, class Variant, class Visitor>
void visit_kinds(kind_set<Kinds...> /*kinds*/, Variant const& node, Visitor&& visitor) {
    static_assert((unhandled_kind<Kinds, std::remove_reference_t<Visitor>>::checked && ...));
    bool const found = ((std::holds_alternative<Kinds>(node) && (visitor(*std::get_if<Kinds>(&node)), true)) || ...);
    ensure(found, "a node has kind {}, which its stage cannot hold", node.index());
}

} // namespace kernelmill::detail
