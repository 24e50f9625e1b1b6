// km::linear with plain weights, a gate, and an epilogue of one's own.
#include "devices.hpp"
#include "matrices.hpp"
#include "refused.hpp"
#include "weight_case.hpp"

#include <kernelmill/kernels.hpp>

namespace km = kernelmill;
using km::test::dense_array;
using km::test::product_of;
using km::test::weight_case;
using km::test::weight_form;
using enum km::element_type;

namespace {

/// Adds a multiple of the sums to a tensor, and stores the greatest of each block of them.
void accumulate(km::dynamic& kernel, km::dynamic::value const& sums, km::linear_epilogue::constants const& given) {
    auto const row = km::dynamic::dim("row");
    auto const n = km::dynamic::dim("n");
    auto const total = kernel.tensor("total", f32, {row, n});
    kernel.store(total, total + sums * kernel.scalar("factor", f32));
    kernel.store(kernel.tensor("greatest", f32, {row, km::blocks(given[0], n)}),
                 km::max(sums, km::blocks(given[0], n)));
}

void check_near(std::vector<double> const& found, std::vector<double> const& expected) {
    double const largest = std::ranges::max(expected) - std::ranges::min(expected);
    CHECK(km::test::exact_sums{expected, std::vector(expected.size(), largest)}.difference(found, 0x1p-9) == "");
}

/// The same weights, as a view or packed.
struct some_weights {
    some_weights(km::device const& device, weight_form form, bool is_packed, int n, int k, std::mt19937& random)
        : stored(form, n, k, random, 32), plain(device, f16, {n, k}, stored.values()),
          operand(is_packed ? km::matrix_operand(km::pack_weights(device, stored.planes())) : plain.view()) {}

    weight_case stored;
    dense_array plain;
    km::matrix_operand operand;
};

} // namespace

TEST_CASE("an epilogue gets the sums with their bias, and is defined again for other constants") {
    std::mt19937 random(1);
    int const n = 72;
    int const k = 160;
    for (km::device const& device : km::test::devices()) {
        for (auto const& [rows, block, is_packed] : {std::tuple{1, 2, true}, {70, 8, false}, {70, 2, false}}) {
            INFO(device.name(), ": ", rows, " rows, blocks of ", block);
            some_weights const w(device, weight_form::gptq_permuted, is_packed, n, k, random);
            auto x = dense_array::random(device, f16, {rows, k}, random);
            auto bias = dense_array::random(device, f32, {n}, random);
            auto total = dense_array::random(device, f32, {rows, n}, random);
            auto greatest = dense_array::poisoned(device, f32, {rows, n / block});
            km::linear(device,
                       {.x = x.view(),
                        .w = w.operand,
                        .bias = bias.view(),
                        .extra = {{"total", total.view()}, {"greatest", greatest.view()}, {"factor", -2}}},
                       {.epilogue = {"accumulate", accumulate, {block}}});
            std::vector<double> const sums = product_of(x.values, w.plain.values, rows, n).values;
            std::vector<double> expected(sums.size() / block, -1e30);
            for (std::size_t at = 0; at < sums.size(); ++at) {
                total.values[at] -= 2 * (sums[at] + bias.values[at % n]);
                expected[at / block] = std::max(expected[at / block], sums[at] + bias.values[at % n]);
            }
            check_near(total.read(), total.values);
            check_near(greatest.read(), expected);
        }
    }
}

TEST_CASE("a gate and an up projection, each plain or packed") {
    std::mt19937 random(2);
    int const n = 80;
    int const k = 288;
    for (km::device const& device : km::test::devices()) {
        for (int const packed : {0, 1, 2, 3}) {
            INFO(device.name(), ", packed: ", packed);
            int const rows = packed % 3 == 0 ? 67 : 3;
            some_weights const gate(device, weight_form::awq, (packed & 1) != 0, n, k, random);
            some_weights const up(device, weight_form::q8_0, (packed & 2) != 0, n, k, random);
            auto x = dense_array::random(device, f16, {rows, k}, random);
            auto y = dense_array::poisoned(device, f32, {rows, n});
            km::linear(device, {.x = x.view(), .w = gate.operand, .y = y.view(), .up = up.operand});
            std::vector<double> expected = product_of(x.values, gate.plain.values, rows, n).values;
            std::ranges::transform(expected, product_of(x.values, up.plain.values, rows, n).values, expected.begin(),
                                   [](double one, double other) { return one / (1 + std::exp(-one)) * other; });
            check_near(y.read(), expected);
        }
    }
}

TEST_CASE("operands that do not fit a gate or an epilogue are refused") {
    std::mt19937 random(3);
    for (km::device const& device : km::test::devices()) {
        some_weights const w(device, weight_form::gptq_permuted, true, 16, 64, random);
        some_weights const other(device, weight_form::gptq_permuted, true, 16, 64, random);
        auto x = dense_array::random(device, f16, {2, 64}, random);
        auto y = dense_array::poisoned(device, f32, {2, 16});
        km::linear_options const fused{.epilogue = {"accumulate", accumulate, {2}}};
        CHECK_REFUSED(km::linear(device, {.x = x.view(), .w = w.operand, .y = y.view(), .up = other.operand}),
                      "in different orders");
        CHECK_REFUSED(km::linear(device, {.x = x.view(), .w = w.operand, .y = y.view(), .up = x.view()}),
                      "w is 16 x 64, but up is 2 x 64");
        CHECK_REFUSED(km::linear(device, {x.view(), y.view(), y.view()}), "w is f32; it must be one of f16");
        CHECK_REFUSED(km::linear(device, {x.view(), x.view(), y.view()}), "n = 2, but y has 16 columns");
        CHECK_REFUSED(km::linear(device, {x.view(), w.operand, y.view()}, fused), "leave y out");
        CHECK_REFUSED(km::linear(device, {.x = x.view(), .w = w.operand, .y = y.view(), .extra = {{"factor", 1}}}),
                      "no epilogue");
        CHECK_REFUSED(km::linear(device, {.x = x.view(), .w = w.operand, .extra = {{"total", y.view()}}}, fused),
                      "greatest");
        CHECK(std::isnan(y.read()[0]));
    }
}
