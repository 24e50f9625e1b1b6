// The commonest algorithms of std::ranges, as plain loops with no constraints. The standard ones check their concepts
// anew for each container and lambda, which takes the compiler longer than the loops.
#pragma once

#include <kernelmill/support/lean_vector.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace kernelmill::detail::ranges {

/// `what` is a function of the item, or one of its members.
template <class What, class Item>
constexpr decltype(auto) ask(What const& what, Item& item) {
    if constexpr (std::is_member_object_pointer_v<What>) {
        return item.*what;
    } else if constexpr (std::is_member_function_pointer_v<What>) {
        return (item.*what)();
    } else {
        return what(item);
    }
}

// Each is a loop of its own, as every layer of calls would be instantiated again for each use.

template <class Range, class Test>
constexpr auto find_if(Range& range, Test const& test) {
    auto at = range.begin();
    for (auto const end = range.end(); at != end && !ask(test, *at);) {
        ++at;
    }
    return at;
}

template <class Range, class Value>
constexpr auto find(Range& range, Value const& value) {
    auto at = range.begin();
    for (auto const end = range.end(); at != end && !(*at == value);) {
        ++at;
    }
    return at;
}

template <class Range, class Value, class Key>
constexpr auto find(Range& range, Value const& value, Key const& key) {
    auto at = range.begin();
    for (auto const end = range.end(); at != end && !(ask(key, *at) == value);) {
        ++at;
    }
    return at;
}

template <class Range, class Test>
constexpr bool any_of(Range const& range, Test const& test) {
    for (auto const& item : range) {
        if (ask(test, item)) {
            return true;
        }
    }
    return false;
}

template <class Range, class Test>
constexpr bool none_of(Range const& range, Test const& test) {
    return !ranges::any_of(range, test);
}

template <class Range, class Test>
constexpr bool all_of(Range const& range, Test const& test) {
    for (auto const& item : range) {
        if (!ask(test, item)) {
            return false;
        }
    }
    return true;
}

template <class Range, class Test>
constexpr std::ptrdiff_t count_if(Range const& range, Test const& test) {
    std::ptrdiff_t found = 0;
    for (auto const& item : range) {
        found += ask(test, item) ? 1 : 0;
    }
    return found;
}

template <class Range, class Value>
constexpr std::ptrdiff_t count(Range const& range, Value const& value) {
    std::ptrdiff_t found = 0;
    for (auto const& item : range) {
        found += item == value ? 1 : 0;
    }
    return found;
}

template <class Range, class Value, class Key>
constexpr std::ptrdiff_t count(Range const& range, Value const& value, Key const& key) {
    std::ptrdiff_t found = 0;
    for (auto const& item : range) {
        found += ask(key, item) == value ? 1 : 0;
    }
    return found;
}

template <class Range, class Action>
constexpr void for_each(Range&& range, Action const& action) {
    for (auto& item : range) {
        action(item);
    }
}

template <class Range, class Out, class Change>
constexpr void transform(Range const& range, Out out, Change const& change) {
    for (auto const& item : range) {
        *out++ = ask(change, item);
    }
}

template <class Range, class Out, class Test>
constexpr void copy_if(Range const& range, Out out, Test const& test) {
    for (auto const& item : range) {
        if (test(item)) {
            *out++ = item;
        }
    }
}

/// Returns the end of the copy.
template <class Range, class Out>
constexpr Out copy(Range const& range, Out out) {
    for (auto const& item : range) {
        *out++ = item;
    }
    return out;
}

struct ranked_place {
    std::uint64_t rank = 0;
    std::size_t place = 0;

    bool operator<(ranked_place other) const { return rank != other.rank ? rank < other.rank : place < other.place; }
};

/// The least rank, a u64, first. Equal ones keep their order. All uses share one instantiation of std::sort.
template <class Item, class Rank>
void sort_by(lean_vector<Item>& items, Rank const& rank) {
    lean_vector<ranked_place> order(items.size());
    for (std::size_t place = 0; place < items.size(); ++place) {
        order[place] = {rank(items[place]), place};
    }
    std::sort(order.begin(), order.end());
    lean_vector<Item> const before = items;
    for (std::size_t place = 0; place < items.size(); ++place) {
        items[place] = before[order[place].place];
    }
}

/// The same for a few items, by any key.
template <class Range, class Key>
constexpr void sort_few_by(Range& range, Key const& key) {
    for (std::size_t next = 1; next < range.size(); ++next) {
        for (std::size_t at = next; at > 0 && ask(key, range[at]) < ask(key, range[at - 1]); --at) {
            std::swap(range[at], range[at - 1]);
        }
    }
}

} // namespace kernelmill::detail::ranges
