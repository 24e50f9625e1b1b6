// The commonest algorithms of std::ranges, as plain loops with no constraints. The standard ones check their concepts
// anew for each container and lambda, which takes the compiler longer than the loops.
#pragma once

#include <algorithm>
#include <cstddef>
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
    return ranges::find_if(range, [&](auto const& item) { return item == value; });
}

template <class Range, class Value, class Key>
constexpr auto find(Range& range, Value const& value, Key const& key) {
    return ranges::find_if(range, [&](auto const& item) { return ask(key, item) == value; });
}

template <class Range, class Test>
constexpr bool any_of(Range const& range, Test const& test) {
    return ranges::find_if(range, test) != range.end();
}

template <class Range, class Test>
constexpr bool none_of(Range const& range, Test const& test) {
    return ranges::find_if(range, test) == range.end();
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
    return ranges::count_if(range, [&](auto const& item) { return item == value; });
}

template <class Range, class Value, class Key>
constexpr std::ptrdiff_t count(Range const& range, Value const& value, Key const& key) {
    return ranges::count_if(range, [&](auto const& item) { return ask(key, item) == value; });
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

/// The least key first.
template <class Range, class Key>
constexpr void sort_by(Range& range, Key const& key) {
    std::sort(range.begin(), range.end(),
              [&](auto const& one, auto const& other) { return ask(key, one) < ask(key, other); });
}

/// The same for a few items. Equal ones keep their order.
template <class Range, class Key>
constexpr void sort_few_by(Range& range, Key const& key) {
    for (std::size_t next = 1; next < range.size(); ++next) {
        for (std::size_t at = next; at > 0 && ask(key, range[at]) < ask(key, range[at - 1]); --at) {
            std::swap(range[at], range[at - 1]);
        }
    }
}

} // namespace kernelmill::detail::ranges
