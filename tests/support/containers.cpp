// The containers that stand in for the standard ones, against those.
#include "refused.hpp"

#include <kernelmill/support/kind_set.hpp>
#include <kernelmill/support/lean_vector.hpp>
#include <kernelmill/support/ranges.hpp>

#include <doctest/doctest.h>

#include <memory>
#include <random>
#include <string>
#include <vector>

namespace detail = kernelmill::detail;

namespace {

/// One random edit of both.
template <class T>
void edit(detail::lean_vector<T>& ours, std::vector<T>& right, T const& item, std::mt19937& random) {
    std::size_t const first = random() % (right.size() + 1);
    std::size_t const last = first + random() % (right.size() - first + 1);
    std::size_t const count = random() % 9;
    std::vector<T> const copy = right;
    auto const both = [&](auto const& change) {
        change(ours);
        change(right);
    };
    switch (random() % 12) {
    case 0: both([&](auto& all) { all.push_back(all.empty() ? item : all.front()); }); break;
    case 1: both([&](auto& all) { all.emplace_back(item); }); break;
    case 2: both([&](auto& all) { all.insert(all.begin() + first, item); }); break;
    case 3: both([&](auto& all) { all.insert(all.begin() + first, count, item); }); break;
    case 4: both([&](auto& all) { all.insert(all.begin() + first, copy.rbegin(), copy.rbegin() + last); }); break;
    case 5: both([&](auto& all) { all.erase(all.begin() + first, all.begin() + last); }); break;
    case 6: both([&](auto& all) { all.resize(first + count); }); break;
    case 7: both([&](auto& all) { all.resize(last + count, item); }); break;
    case 8: both([&](auto& all) { erase(all, item); }); break;
    case 9: both([&](auto& all) { all.assign(copy.begin() + first, copy.end()); }); break;
    case 10: both([&](auto& all) { all.reserve(all.size() + count); }); break;
    default:
        both([&](auto& all) {
            auto other = all;
            other.push_back(item);
            all = std::move(other);
        });
    }
}

template <class T>
void compare_random_edits(std::vector<T> const& items) {
    std::mt19937 random(1);
    detail::lean_vector<T> ours;
    std::vector<T> right;
    for (int step = 0; step < 5000; ++step) {
        detail::lean_vector<T> const before = ours;
        std::vector<T> const right_before = right;
        edit(ours, right, items[random() % items.size()], random);
        REQUIRE(std::ranges::equal(ours, right));
        REQUIRE(std::equal(ours.rbegin(), ours.rend(), right.rbegin(), right.rend()));
        REQUIRE((ours == before) == (right == right_before));
    }
}

struct narrow {
    char letter = 'a';
    bool operator==(narrow const&) const = default;
};
struct wide {
    double first = 0;
    int second = 0;
    bool operator==(wide const&) const = default;
};
using either = detail::kind_set<narrow, wide>::variant;

} // namespace

TEST_CASE("a lean vector does what std::vector does") {
    compare_random_edits<int>({1, 2, 3, 4, 5});
    // A short string points into itself, so it cannot be moved as bytes.
    compare_random_edits<std::string>({"", "short", std::string(100, 'l')});
}

TEST_CASE("a lean vector ends the life of each item once") {
    std::vector const shared{std::make_shared<int>(1), std::make_shared<int>(2)};
    compare_random_edits(shared);
    CHECK(shared[0].use_count() == 1);
    CHECK(shared[1].use_count() == 1);
}

TEST_CASE("a lean vector refuses a place past its end, and a size past memory") {
    detail::lean_vector<int> three(3);
    CHECK_REFUSED(three.at(3), "item 3 of 3");
    CHECK_REFUSED(three.resize(SIZE_MAX / 2), "cannot hold");
    CHECK(three.size() == 3);
}

TEST_CASE("a variant of kinds holds one of them") {
    either held;
    CHECK(detail::held_as<narrow>(held).letter == 'a');
    CHECK(detail::held_if<wide>(held) == nullptr);
    CHECK_REFUSED(detail::held_as<wide>(held), "of kind 0 is read as kind 1");

    held = wide{1.5, 2};
    either const copy = held;
    CHECK(held == copy);
    detail::held_if<wide>(held)->second = 3;
    CHECK(held != copy);
    CHECK(held != either{});
    CHECK(detail::held_as<wide>(copy) == wide{1.5, 2});
}

TEST_CASE("the plain algorithms agree with std::ranges") {
    std::mt19937 random(1);
    for (std::size_t size = 0; size < 40; ++size) {
        std::vector<wide> all(size);
        std::ranges::generate(all, [&] { return wide{0, static_cast<int>(random() % 8)}; });
        auto const is_small = [](wide const& item) { return item.second < 7; };
        CHECK(detail::ranges::all_of(all, is_small) == std::ranges::all_of(all, is_small));
        CHECK(detail::ranges::any_of(all, is_small) == std::ranges::any_of(all, is_small));
        CHECK(detail::ranges::none_of(all, is_small) == std::ranges::none_of(all, is_small));
        CHECK(detail::ranges::count(all, 3, &wide::second) == std::ranges::count(all, 3, &wide::second));
        CHECK((detail::ranges::find(all, wide{0, 3}) == std::ranges::find(all, wide{0, 3})));
        detail::lean_vector<wide> sorted(all.begin(), all.end());
        detail::ranges::sort_by(sorted, [](wide const& item) { return static_cast<std::uint64_t>(item.second); });
        std::vector<wide> few = all;
        detail::ranges::sort_few_by(few, &wide::second);
        std::ranges::sort(all, {}, &wide::second);
        CHECK((std::ranges::equal(sorted, all) && few == all));
    }
}
