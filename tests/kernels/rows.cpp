// km::top_k, km::cumulative_sum and km::sample.
#include "devices.hpp"
#include "matrices.hpp"
#include "refused.hpp"

#include <kernelmill/kernels.hpp>

#include <doctest/doctest.h>

#include <numeric>

namespace km = kernelmill;
using km::test::dense_array;
using enum km::element_type;

namespace {

double const infinity = std::numeric_limits<double>::infinity();

/// The places of a row from the greatest down, as PyTorch's stable sort has them.
std::vector<double> falling_order(std::span<double const> row) {
    std::vector<std::size_t> order(row.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t at) {
        return std::tuple{!std::isnan(row[at]), std::isnan(row[at]) ? 0 : -row[at], at};
    });
    return {order.begin(), order.end()};
}

} // namespace

TEST_CASE("the top k have ties by the lowest index, NaN first, and any count of levels") {
    std::mt19937 random(1);
    auto const devices = km::test::every_device();
    for (std::size_t turn = 0;
         auto const& [type, n, k] :
         {std::tuple{f32, 20000, 50}, {bf16, 37, 37}, {f16, 3000, 1}, {i16, 1025, 8}, {f32, 9000, 300}, {f32, 1, 1}}) {
        if (devices.empty()) {
            break;
        }
        km::device const& device = devices[turn++ % devices.size()];
        INFO(device.name(), ": ", k, " of ", n);
        std::vector<double> values = dense_array::random(device, type, {3, n}, random, -300, 300).values;
        std::generate_n(values.begin(), n, [&] {
            return std::array{-0.0, 0.0, -1.0, std::nan("")}.at(random() % (random() % 2000 == 0 || n < 50 ? 4 : 3));
        });
        std::fill_n(values.begin() + n, n, -infinity);
        dense_array x(device, type, {3, n}, values);
        auto top = dense_array::poisoned(device, type, {3, k});
        auto indices = dense_array::poisoned(device, i32, {3, k});
        km::top_k(device, {x.view(), top.view(), indices.view()});
        std::vector<double> places;
        std::vector<std::string> expected;
        for (std::size_t first = 0; first < x.values.size(); first += n) {
            for (double const place : falling_order(std::span(x.values).subspan(first, n))) {
                if (places.size() < (first / n + 1) * k) {
                    places.push_back(place);
                    expected.push_back(fmt::format("{}", x.values[first + static_cast<std::size_t>(place)]));
                }
            }
        }
        CHECK(indices.read() == places);
        CHECK(fmt::format("{}", fmt::join(top.read(), " ")) == fmt::format("{}", fmt::join(expected, " ")));
        CHECK_REFUSED(km::top_k(device, {x.view({3, k - 1}, {n, 1}), top.view(), indices.view()}), "but the limit is");
    }
}

TEST_CASE("cumulative sums are right within a tile and across many") {
    std::mt19937 random(2);
    for (km::device const& device : km::test::devices()) {
        for (auto const& [from, to, n] :
             {std::tuple{f32, f32, 7001}, {i8, i64, 45}, {bf16, f32, 2048}, {f32, f32, 0}}) {
            INFO(device.name(), ": rows of ", n);
            auto x = dense_array::random(device, from, {3, n}, random, -100, 100);
            auto y = dense_array::poisoned(device, to, {3, n});
            km::cumulative_sum(device, {x.view(), y.view()});
            km::test::exact_sums expected{x.values, x.values};
            for (std::size_t at = 0; at < x.values.size(); ++at) {
                expected.values[at] += at % n != 0 ? expected.values[at - 1] : 0;
                expected.sizes[at] = std::abs(x.values[at]) + (at % n != 0 ? expected.sizes[at - 1] : 0);
            }
            CHECK(expected.difference(y.read(), to == f32 ? 0x1p-20 : 0) == "");
        }
    }
}

TEST_CASE("tokens are drawn by their probabilities, among the top k and the top p alone") {
    int const rows = 600;
    auto const devices = km::test::every_device();
    for (std::size_t turn = 0; km::sample_options const& options :
                               {km::sample_options{1, 2.0}, {2, 1.0, 3}, {3, 1.0, 0, 0.8}, {4, 0.5, 4, 0.95}}) {
        if (devices.empty()) {
            break;
        }
        km::device const& device = devices[turn++ % devices.size()];
        INFO(device.name(), " with seed ", options.seed);
        // From the greatest down, in several columns and tiles.
        std::array const places{700, 3, 259, 515, 44, 699};
        std::array const logits{2.0, 1.5, 1.0, 1.0, 0.0, -1.0};
        std::vector<double> row(701, -infinity);
        std::vector<double> weights;
        for (std::size_t rank = 0; rank < places.size(); ++rank) {
            row[places.at(rank)] = logits.at(rank);
            weights.push_back(options.top_k == 0 || std::cmp_less(rank, options.top_k)
                                  ? std::exp(logits.at(rank) / options.temperature)
                                  : 0);
        }
        double kept = 0;
        for (double const limit = options.top_p * std::reduce(weights.begin(), weights.end());
             double& weight : weights) {
            kept += weight = kept < limit ? weight : 0;
        }
        dense_array x(device, f32, {701}, row);
        auto tokens = dense_array::poisoned(device, i32, {rows});
        km::sample(device, {x.view({rows, 701}, {0, 1}), tokens.view()}, options);
        std::vector<double> const drawn = tokens.read();
        std::ptrdiff_t seen = 0;
        for (std::size_t rank = 0; rank < places.size(); ++rank) {
            double const share = weights[rank] / kept;
            std::ptrdiff_t const count = std::ranges::count(drawn, places.at(rank));
            CHECK(std::abs(static_cast<double>(count) - rows * share) <= 4 * std::sqrt(rows * share * (1 - share)));
            seen += count;
        }
        CHECK(seen == rows);
    }
}

TEST_CASE("a seed fixes the tokens, and rows with no distribution give their first greatest") {
    std::mt19937 random(3);
    for (km::device const& device : km::test::devices()) {
        int const n = 5000;
        std::vector<double> values = dense_array::random(device, bf16, {5, n}, random).values;
        std::copy_n(values.begin(), n, values.begin() + n);
        values[2 * n + 77] = values[2 * n + 4100] = std::nan("");
        values[3 * n + 4999] = infinity;
        std::fill_n(values.begin() + std::ptrdiff_t{4} * n, n, -infinity);
        dense_array x(device, bf16, {5, n}, values);
        dense_array seeds(device, u64, {5}, {7, 7, 1, 2, 3});
        auto const drawn = [&](km::sample_options const& options) {
            auto tokens = dense_array::poisoned(device, i32, {5});
            km::sample(device, {x.view(), tokens.view(), seeds.view()}, options);
            return tokens.read();
        };
        std::vector<double> const first = drawn({.seed = 5, .top_p = 0.5});
        CHECK(first == std::vector<double>{first[0], first[0], 77, 4999, 0});
        CHECK(values.at(static_cast<std::size_t>(first[0])) > 0.3);
        CHECK(drawn({.seed = 5, .top_p = 0.5}) == first);
        CHECK(drawn({.seed = 6, .top_p = 0.5}) != first);
        CHECK(drawn({.temperature = 0})[0] == falling_order(std::span(values).first(n))[0]);
        CHECK(drawn({.top_p = 0})[0] == falling_order(std::span(values).first(n))[0]);
        CHECK_REFUSED(drawn({.top_p = 1.5}), "top_p is at most 1");
        CHECK_REFUSED(drawn({.temperature = -1}), "none may be negative");
    }
}
