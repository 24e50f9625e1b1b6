// The laws of the layout algebra, at every point of small random layouts.
#include <kernelmill/layout/algebra.hpp>
#include <kernelmill/layout/conversion.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <random>
#include <vector>

using namespace kernelmill::detail;

namespace {

using point = std::array<int, byte_axis + 1>;

constexpr int cases = 300;

point image_of(layout const& map, point const& input) {
    point result{};
    for (int const axis : {0, 1, work_item_axis, value_axis, byte_axis}) {
        result.at(axis) = image(map, axis, 0, [&](int from) { return input.at(from); });
    }
    return result;
}

/// Calls `visit` with every input.
void for_each_point(layout const& map, auto const& visit) {
    int count = 1;
    for (layout_term const term : map.terms) {
        count *= term.from.size;
    }
    for (int number = 0; number < count; ++number) {
        point input{};
        for (int rest = number; layout_term const term : map.terms) {
            input.at(term.from.axis) += rest % term.from.size * term.from.stride;
            rest /= term.from.size;
        }
        visit(input);
    }
}

class layout_source {
public:
    explicit layout_source(int seed) : random_(seed) {
        for (int const axis : {0, 1}) {
            int stride = 1;
            for (int const size : {2, 2, below(2) == 0 ? 2 : 3, below(2) == 0 ? 1 : 5}) {
                digits_.push_back({size, axis, stride});
                stride *= size;
            }
        }
    }

    int below(int end) { return static_cast<int>(random_() % end); }

    /// The tile's digits in any order, with a swizzle if `swizzled`.
    layout in_memory(bool swizzled) {
        std::ranges::shuffle(digits_, random_);
        layout map;
        for (int step = 1; layout_digit const digit : digits_) {
            map.terms.push_back({digit, byte_axis, step});
            step *= digit.size;
        }
        if (swizzled) {
            int const size = 2 << below(2);
            map.before.push_back({{size, 0, size == 2 ? 1 << below(2) : 1}, {size, 1, 1}});
            map.before.push_back({{2, 0, 2}, {2, 1, 2 + below(3)}});
        }
        return map;
    }

    /// Over 8 work-items.
    lane_layout in_registers() {
        std::ranges::shuffle(digits_, random_);
        lane_layout held;
        for (layout_digit const digit : digits_) {
            append_digit(digit.size == 2 && count_of(held.lanes) < 8 ? held.lanes : held.values, digit);
        }
        return held;
    }

private:
    std::mt19937 random_;
    std::vector<layout_digit> digits_;
};

std::pair<int, int> element_of(lane_layout const& held, int lane, int value) {
    return {held.position(0, lane, value), held.position(1, lane, value)};
}

} // namespace

TEST_CASE("a layout and its inverse undo each other, swizzles included") {
    for (int seed = 0; seed < cases / 10; ++seed) {
        CAPTURE(seed);
        layout const map = layout_source(seed).in_memory(seed % 3 != 0);
        layout const inverse = invert(map).value();
        int wrong = 0;
        for_each_point(map,
                       [&](point const& input) { wrong += image_of(inverse, image_of(map, input)) != input ? 1 : 0; });
        CHECK(wrong == 0);
    }
}

TEST_CASE("rows of 64 halves lie as Hopper's 128-byte swizzle has them") {
    layout const map{{{{8, 0, 1}, byte_axis, 2}, {{8, 0, 8}, byte_axis, 16}, {{16, 1, 1}, byte_axis, 128}},
                     {{{8, 0, 8}, {8, 1, 1}}}};
    for_each_point(map, [&](point const& input) {
        int const plain = input[1] * 128 + input[0] * 2;
        REQUIRE(image_of(map, input)[byte_axis] == (plain ^ (plain >> 7 & 7) << 4));
    });
}

TEST_CASE("padded rows have no inverse, and digits that do not divide each other no composition") {
    CHECK_FALSE(invert({{{{8, 0, 1}, byte_axis, 1}, {{4, 1, 1}, byte_axis, 9}}}));
    layout const threes{{{{3, 0, 1}, 0, 2}, {{2, 0, 3}, 0, 1}}};
    CHECK_FALSE(compose(threes, {{{{2, 0, 1}, 0, 1}, {{3, 1, 1}, 0, 2}}}));
}

TEST_CASE("a composition is one layout after the other") {
    for (int seed = 0; seed < cases / 10; ++seed) {
        CAPTURE(seed);
        layout_source source(seed);
        layout const swizzled = source.in_memory(true);
        layout const plain = source.in_memory(false);
        layout const held = layout_of(source.in_registers());
        for (auto const& pair : {std::pair{plain, held},
                                 {invert(swizzled).value(), swizzled},
                                 {invert(held).value(), invert(plain).value()}}) {
            layout const both = compose(pair.first, pair.second).value();
            int wrong = 0;
            for_each_point(pair.second, [&](point const& input) {
                wrong += image_of(both, input) != image_of(pair.first, image_of(pair.second, input)) ? 1 : 0;
            });
            CHECK(wrong == 0);
        }
    }
}

TEST_CASE("a quotient places whole runs, and a layout has one if it keeps them together") {
    int divided = 0;
    for (int seed = 0; seed < cases; ++seed) {
        CAPTURE(seed);
        layout const map = layout_source(seed).in_memory(seed % 2 == 0);
        std::optional<layout> const quotient = left_divide(map, {{2, 0, 1}, byte_axis, 1});
        bool const starts_with_run = std::ranges::any_of(
            map.terms, [](layout_term term) { return term.from == layout_digit{2, 0, 1} && term.step == 1; });
        CHECK(quotient.has_value() == (starts_with_run && (map.before.empty() || map.before[0].target.stride == 2)));
        if (!quotient) {
            continue;
        }
        ++divided;
        int wrong = 0;
        for_each_point(map, [&](point const& input) {
            point of_run = input;
            of_run[0] /= 2;
            wrong +=
                image_of(map, input)[byte_axis] != input[0] % 2 + 2 * image_of(*quotient, of_run)[byte_axis] ? 1 : 0;
        });
        CHECK(wrong == 0);
    }
    CHECK(divided > 10);
}

TEST_CASE("a conversion is nothing, exchanges that bring each element to its lane, or LDS") {
    int exchanged = 0;
    for (int seed = 0; seed < cases; ++seed) {
        CAPTURE(seed);
        layout_source source(seed);
        lane_layout held = source.in_registers();
        lane_layout const wanted = source.in_registers();
        CHECK(lane_layout_of(layout_of(held)) == held);
        CHECK((choose_conversion(held, held, 8).exchanges.empty() && !choose_conversion(held, held, 8).through_lds));
        layout_conversion const chosen = choose_conversion(held, wanted, 8);
        if (chosen.through_lds || chosen.exchanges.empty()) {
            continue;
        }
        ++exchanged;
        CHECK(choose_conversion(held, wanted, 1).through_lds);
        auto const elements = [](lane_layout const& of, std::initializer_list<int> lanes) {
            std::vector<std::pair<int, int>> all;
            for (int const lane : lanes) {
                for (int value = 0; value < count_of(of.values); ++value) {
                    all.push_back(element_of(of, lane, value));
                }
            }
            std::ranges::sort(all);
            return all;
        };
        for (lane_exchange const& step : chosen.exchanges) {
            int const lane = source.below(8);
            CHECK(elements(held, {lane, lane ^ step.lane_bit}) == elements(step.result, {lane, lane ^ step.lane_bit}));
            CHECK(held.position(step.gained.axis, step.lane_bit, 0) == step.gained.stride);
            CHECK(step.result.position(step.given.axis, step.lane_bit, 0) == step.given.stride);
            held = step.result;
        }
        for (int lane = 0; lane < 8; ++lane) {
            CHECK(elements(held, {lane}) == elements(wanted, {lane}));
        }
    }
    CHECK(exchanged > cases / 4);
}
