// A value of one of several kinds (types). What std::variant costs the compiler grows with the square of their number.
#pragma once

#include <kernelmill/support/error.hpp>

#include <cstddef>
#include <cstdint>
#include <new>
#include <type_traits>

namespace kernelmill::detail {

template <class Kind, class... Kinds>
inline constexpr std::size_t place_among = [] {
    constexpr bool matches[]{std::is_same_v<Kind, Kinds>..., true};
    std::size_t place = 0;
    while (!matches[place]) {
        ++place;
    }
    return place;
}();

/// The place of a kind among those of a tag or a variant.
template <class Kind, class Node>
inline constexpr std::size_t index_in = 0;
template <class Kind, template <class...> class Node, class... Kinds>
inline constexpr std::size_t index_in<Kind, Node<Kinds...>> = place_among<Kind, Kinds...>;

/// For kinds that hold no data.
template <class... Kinds>
class kind_tag {
public:
    constexpr kind_tag() = default;
    template <class Kind>
        requires(place_among<Kind, Kinds...> < sizeof...(Kinds))
    constexpr kind_tag(Kind /*kind*/) : index_(place_among<Kind, Kinds...>) {}

    constexpr std::size_t index() const { return index_; }
    template <class Kind>
    constexpr bool is() const {
        return index_ == place_among<Kind, Kinds...>;
    }

private:
    std::uint8_t index_ = 0;
};

/// An array of bytes would not do: g++ 12 at -O2 takes a copy of what holds it not to read the kind that was stored
/// there.
template <class... Kinds>
union kind_union {};
template <class First, class... Rest>
union kind_union<First, Rest...> {
    kind_union() {}

    First first;
    kind_union<Rest...> rest;
};

/// For kinds that are trivially copyable. A default one holds the first.
template <class... Kinds>
class kind_variant {
public:
    kind_variant() : kind_variant(first_of<Kinds...>()) {}
    template <class Kind>
        requires(place_among<Kind, Kinds...> < sizeof...(Kinds))
    kind_variant(Kind const& held) : index_(place_among<Kind, Kinds...>) {
        static_assert(std::is_trivially_copyable_v<Kind>,
                      "a variant neither destroys its value nor calls its constructors");
        ::new (static_cast<void*>(&room_)) Kind(held);
    }

    std::size_t index() const { return index_; }
    /// Where the value lies.
    void* address() { return &room_; }
    void const* address() const { return &room_; }

    bool operator==(kind_variant const& other) const {
        return index_ == other.index_ &&
               ((index_ == place_among<Kinds, Kinds...> && as<Kinds>() == other.as<Kinds>()) || ...);
    }

private:
    template <class Kind>
    Kind const& as() const {
        return *__builtin_launder(static_cast<Kind const*>(address()));
    }
    template <class First, class... Rest>
    static First first_of() {
        return {};
    }

    kind_union<Kinds...> room_;
    std::uint8_t index_;
};

template <class Kind, class... Kinds>
bool holds(kind_variant<Kinds...> const& node) {
    static_assert(place_among<Kind, Kinds...> < sizeof...(Kinds), "the variant cannot hold this kind");
    return node.index() == place_among<Kind, Kinds...>;
}

/// Null if it holds another kind.
template <class Kind, class... Kinds>
Kind const* held_if(kind_variant<Kinds...> const& node) {
    return holds<Kind>(node) ? __builtin_launder(static_cast<Kind const*>(node.address())) : nullptr;
}
template <class Kind, class... Kinds>
Kind* held_if(kind_variant<Kinds...>& node) {
    return holds<Kind>(node) ? __builtin_launder(static_cast<Kind*>(node.address())) : nullptr;
}

template <class Kind, class... Kinds>
Kind const& held_as(kind_variant<Kinds...> const& node) {
    if (!holds<Kind>(node)) [[unlikely]] {
        fail_internally("a node of kind {} is read as kind {}", node.index(), std::size_t{place_among<Kind, Kinds...>});
    }
    return *__builtin_launder(static_cast<Kind const*>(node.address()));
}
template <class Kind, class... Kinds>
Kind& held_as(kind_variant<Kinds...>& node) {
    return const_cast<Kind&>(held_as<Kind>(static_cast<kind_variant<Kinds...> const&>(node)));
}
template <class Kind, class... Kinds>
Kind held_as(kind_tag<Kinds...> /*node*/) {
    return {};
}

} // namespace kernelmill::detail
