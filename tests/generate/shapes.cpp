// Short dimensions cost nothing, and results by row need no kernel of their own.
#include "trial.hpp"

#include <cmath>

namespace km = kernelmill;
using enum km::element_type;
using km::test::tabulate;
using km::test::total;
using km::test::trial;

namespace {

trial::axes axes_of(trial& test, std::vector<int> const& extents) {
    trial::axes all;
    for (int const extent : extents) {
        all.push_back(test.dim("d" + std::to_string(all.size()), extent));
    }
    return all;
}

} // namespace

TEST_CASE("short dimensions that lie as one take the workgroups of the flat form") {
    auto const workgroups = [](std::vector<int> const& extents, km::target gpu) {
        trial test;
        trial::axes const all = axes_of(test, extents);
        test.kernel.store(test.unfilled("y", f32, all), test.unfilled("x", f32, all) + 1);
        return test.plan_for(gpu).launches.front().workgroups;
    };
    for (km::target const gpu : {km::target::gfx1201, km::target::sm_90}) {
        CHECK(workgroups({1'000'000, 3, 3}, gpu) == workgroups({9'000'000}, gpu));
        CHECK(workgroups({17'000'000, 3, 3}, gpu) == workgroups({153'000'000}, gpu));
    }
}

TEST_CASE("short dimensions give the right result, whether they lie as one or not") {
    for (bool const transposes : {false, true}) {
        trial test;
        trial::axes const all = axes_of(test, {700, 2, 3, 3});
        auto const numbers = test.numbers(12600);
        auto const bias = test.numbers(6);
        auto const x =
            test.input("x", f32, {all[0], all[1], all[transposes ? 3 : 2], all[transposes ? 2 : 3]}, numbers);
        test.kernel.store(test.output("y", f32, all),
                          transposes ? x + test.input("bias", f32, {all[1], all[2]}, bias) : x + 1);
        test.expect("y", tabulate(1400, 9, [&](int row, int at) {
                        return transposes ? numbers[row * 9 + at % 3 * 3 + at / 3] + bias[row % 2 * 3 + at / 3]
                                          : numbers[row * 9 + at] + 1;
                    }));
    }
    trial test;
    trial::axes const all = axes_of(test, {17'000'000, 3, 3});
    test.kernel.store(test.unfilled("y", f32, all),
                      test.unfilled("x", f32, all) + test.unfilled("bias", f32, {all[1]}));
    CHECK(test.plan_for(km::target::gfx1201).launches.front().workgroups < 200'000);
}

TEST_CASE("a batch of single rows is multiplied as one matrix") {
    std::vector<km::schedule> chosen;
    for (auto const& [batch, rows] : {std::pair{1, 96}, {96, 1}, {32, 3}}) {
        trial test;
        trial::axes const all = axes_of(test, {batch, rows, 40, 64});
        auto const x = test.numbers(6144);
        auto const w = test.numbers(2560);
        test.kernel.store(test.output("y", f32, {all[0], all[1], all[2]}),
                          km::contract(f32, test.input("x", f16, {all[0], all[1], all[3]}, x),
                                       test.input("w", f16, {all[2], all[3]}, w), all[3]));
        test.expect("y", tabulate(96, 40, [&](int row, int column) {
                        return total(64, [&](int at) { return x[row * 64 + at] * w[column * 64 + at]; });
                    }));
        chosen.push_back(test.program_for(km::target::gfx950).schedule());
        CHECK(chosen.back() == chosen.front());
    }
}

TEST_CASE("an add, an RMS norm and a quantisation by row are one kernel") {
    for (int const columns : {0, 200, 70'000}) {
        CAPTURE(columns);
        int const rows = 3;
        trial test;
        km::dynamic& kernel = test.kernel;
        auto const m = test.dim("m", rows);
        auto const n = test.dim("n", columns);
        auto const x = test.numbers(std::size_t{rows} * columns);
        auto const residual = test.numbers(x.size());
        auto const sum = test.input("x", f32, {m, n}, x) + test.input("residual", f32, {m, n}, residual);
        auto const normed = sum * km::rsqrt(km::sum(sum * sum, n) / km::cast(f32, kernel.extent(n)) + 1e-6);
        auto const scale = km::max(km::max(km::abs(normed), n), 0) / 127;
        kernel.store(test.output("scale", f32, {m}), scale);
        kernel.store(test.output("sum", f32, {m, n}), sum);
        kernel.store(test.output("q", i8, {m, n}), km::saturating_cast(i8, km::round(normed / scale)));
        CHECK(km::generate(kernel, km::target::gfx942).steps().size() == 1);
        test.expect("sum", tabulate(rows, columns, [&](int row, int at) {
                        return x[row * columns + at] + residual[row * columns + at];
                    }));
        for (km::device const& where : km::test::devices()) {
            std::vector<double> const scales = test.run(where, "scale");
            std::vector<double> const codes = test.run(where, "q");
            for (int row = 0; row < rows; ++row) {
                auto const added = [&](int at) { return x[row * columns + at] + residual[row * columns + at]; };
                double const root =
                    std::sqrt(total(columns, [&](int at) { return added(at) * added(at); }) / columns + 1e-6);
                double largest = 0;
                double worst = 0;
                for (int at = 0; at < columns; ++at) {
                    largest = std::max(largest, std::abs(added(at)) / root);
                    worst = std::max(worst, std::abs(codes[row * columns + at] - added(at) / root / scales[row]));
                }
                CHECK(scales[row] * 127 == doctest::Approx(largest).epsilon(1e-5));
                CHECK(worst <= 0.501);
            }
        }
    }
}

TEST_CASE("a norm on sm_90 loads its gains after its reduction, and so needs no registers for them") {
    trial test;
    auto const row = test.dim("row", 4096), column = test.dim("column", 4097);
    auto const x = test.unfilled("x", f32, {row, column});
    test.kernel.store(test.unfilled("y", f32, {row, column}),
                      x * km::rsqrt(km::sum(x * x, column)) * test.unfilled("gain", f32, {column}));
    std::string const text = test.text_for(km::target::sm_90);
    CHECK(text.rfind("ld.global") > text.rfind("bar.sync"));
}
