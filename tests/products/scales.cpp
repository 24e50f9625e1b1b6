// Scales that stay the same along k, and what a target or a definition refuses.
#include "devices.hpp"
#include "refused.hpp"

#include <kernelmill/define.hpp>
#include <kernelmill/runtime/compile.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace km = kernelmill;
using km::element_type;

namespace {

constexpr km::dim<"m"> m;
constexpr km::dim<"n"> n;
constexpr km::dim<"k"> k;
constexpr auto left = km::tensor<"left", km::any_type>(m, k);
constexpr auto right = km::tensor<"right", km::any_type>(n, k);
constexpr auto single = km::scalar<"single", km::f32>();
constexpr auto by_row = km::tensor<"by_row", km::f32>(m);
constexpr auto by_column = km::tensor<"by_column", km::e8m0>(n);
constexpr auto result = km::tensor<"result", km::f32>(m, n);
constexpr auto scaled_product = km::kernel<"scaled_product">(km::store(
    result, km::contract<km::f32>(km::scaled(km::scaled(left, by_row), single), km::scaled(right, by_column), k)));

/// Small whole numbers of a type of one byte.
struct small_matrix {
    small_matrix(element_type type, int count, std::mt19937& random) {
        for (int at = 0; at < count; ++at) {
            values.push_back(static_cast<int>(random() % 9) - 4);
            codes.push_back(static_cast<std::byte>(km::detail::encode(type, static_cast<double>(values.back()))));
        }
    }

    std::vector<int> values;
    std::vector<std::byte> codes;
};

/// Each operand has scales of `scale_type` in its own size of block: 0 for none, and 1 for a scale for each element.
km::dynamic product_of(element_type type, std::array<int, 2> sizes = {}, element_type scale_type = element_type::e8m0) {
    km::dynamic kernel("product");
    auto const rows = km::dynamic::dim("m");
    auto const columns = km::dynamic::dim("n");
    auto const depth = km::dynamic::dim("k");
    auto const operand = [&](std::string const& name, km::dynamic::dimension const& lines, int size) {
        km::dynamic::value const values = kernel.tensor(name, type, {lines, depth});
        return size == 0 ? values
                         : km::scaled(values, kernel.tensor(name + "_scales", scale_type,
                                                            {lines, size == 1 ? depth : km::blocks(size, depth)}));
    };
    km::dynamic::value const a = operand("a", rows, sizes[0]);
    kernel.store(kernel.tensor("d", element_type::f32, {rows, columns}),
                 km::contract(element_type::f32, a, operand("b", columns, sizes[1]), depth));
    return kernel;
}

} // namespace

TEST_CASE("single and vector scales of the operands multiply the sums") {
    constexpr int rows = 37;
    constexpr int columns = 21;
    constexpr int depth = 144;
    std::mt19937 random(1);
    for (km::device const& where : km::test::every_device()) {
        element_type const type = !km::test::has_fp8_products(where.name()) ? element_type::i8
                                  : where.target() == km::target::gfx942    ? element_type::e4m3fnuz
                                                                            : element_type::e4m3;
        small_matrix const a(type, rows * depth, random);
        small_matrix const b(type, columns * depth, random);
        std::vector<float> row_scales(rows);
        std::ranges::generate(row_scales, [&] { return static_cast<float>(1 + random() % 15) / 4; });
        std::vector<km::e8m0> column_scales(columns);
        std::ranges::generate(column_scales, [&] { return km::e8m0{1 << random() % 5}; });
        std::vector<float> expected(rows * columns);
        for (int at = 0; at < rows * columns; ++at) {
            int const sum = std::inner_product(&a.values[at / columns * depth], &a.values[at / columns * depth] + depth,
                                               &b.values[at % columns * depth], 0);
            expected[at] =
                static_cast<float>(sum) * 1.5F * row_scales[at / columns] * float(column_scales[at % columns]);
        }

        auto const a_codes = where.upload(a.codes);
        auto const b_codes = where.upload(b.codes);
        auto const of_rows = where.upload(row_scales);
        auto const of_columns = where.upload(column_scales);
        auto found = where.upload(std::vector(rows * columns, NAN));
        km::compile(scaled_product, where, left = type, right = type)(
            left = km::view(type, a_codes, {rows, depth}), right = km::view(type, b_codes, {columns, depth}),
            single = 1.5F, by_row = km::view(of_rows, {rows}), by_column = km::view(of_columns, {columns}),
            result = km::view(found, {rows, columns}));
        CHECK_MESSAGE((where.download(found) == expected), where.name());
    }
}

TEST_CASE("a type, block size or path that a target lacks is refused, with what it has") {
    using enum km::target;
    using enum element_type;
    auto const asking = [](km::code_options const& options) { return km::schedule{}.options(options); };
    CHECK_REFUSED(km::generate(product_of(e4m3), gfx942),
                  "gfx942 cannot multiply e4m3 by e4m3; it has f16, bf16, f32, f64, i8, e4m3fnuz, e5m2fnuz");
    CHECK_REFUSED(km::generate(product_of(e4m3fnuz), gfx950),
                  "i8, e4m3, e5m2, e2m3, e3m2, e2m1; in blocks of 32: e4m3");
    CHECK_REFUSED(km::generate(product_of(e5m2), gfx90a), "gfx90a cannot multiply e5m2 by e5m2; it has f16");
    CHECK_REFUSED(km::generate(product_of(e2m1), gfx1201), "gfx1201 cannot multiply e2m1 by e2m1; it has f16");
    CHECK_REFUSED(km::generate(product_of(e2m1, {16, 16}), gfx950), "e2m1 by e2m1 with scales in blocks of 16; it has");

    CHECK_REFUSED(km::generate(product_of(e4m3, {32, 32}), sm_90), "sm_90 cannot multiply e4m3 by e4m3 with scales");
    CHECK_REFUSED(km::generate(product_of(f16), gfx950, asking({.operands = km::data_path::mover})),
                  "gfx950 lacks the path \"mover\"; it has registers, direct");
    CHECK_REFUSED(km::generate(product_of(f16), gfx1250, asking({.operands = km::data_path::direct})),
                  "gfx1250 lacks the path \"direct\"; it has registers, mover");
    CHECK_REFUSED(km::generate(product_of(e2m1, {32, 32}), gfx1250, asking({.scales = km::scale_path::exchange})),
                  "gfx1250 lacks the path \"exchange\"; it has lds, direct");
}

TEST_CASE("a scale for each place along the sum is refused") {
    using enum element_type;
    CHECK_REFUSED(product_of(e4m3, {1, 0}), "tensor \"a_scales\" is a scale that varies along \"k\", which is summed");
}
