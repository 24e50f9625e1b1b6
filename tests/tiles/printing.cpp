// km::print, and the indices that a failed km::check gives.
#include "refused.hpp"
#include "trial.hpp"

#include <fmt/format.h>

namespace km = kernelmill;
using km::test::trial;
using enum km::element_type;
using lines = std::vector<std::string>;

namespace {

/// What `work` prints on a device.
lines printed_by(km::device const& where, std::function<void()> const& work) {
    lines found;
    where.on_print([&](std::string_view line) { found.emplace_back(line); });
    work();
    where.on_print({});
    return found;
}

namespace typed {

constexpr km::dim<"i"> i;
constexpr auto x = km::tensor<"x", km::f32>(i);
constexpr auto y = km::tensor<"y", km::f32>(i);
constexpr auto halve = km::kernel<"halve">(
    km::for_each_workgroup(km::tiles(i))(km::if_(x < 0)(km::print<"half {} %s">(x * 0.5)), km::store(y, x * 0.5)));

} // namespace typed

} // namespace

TEST_CASE("each element that exists is printed once, in the order of the indices, in every type") {
    for (km::device const& where : km::test::every_device()) {
        for (km::element_type const type : {f32, bf16, f64, i8, u16, i64, e4m3, boolean}) {
            INFO(where.name(), " ", name_of(type));
            trial test;
            auto const m = test.dim("m", 5);
            auto const n = test.dim("n", 70);
            std::vector<double> const data = test.numbers(350, type == u16 ? 0 : -4);
            test.kernel.for_each_workgroup({m, n}, [&] {
                auto const x = test.input("x", type == boolean ? i32 : type, {m, n}, data);
                test.kernel.print("x", type == boolean ? x > 0 : x);
                test.kernel.store(test.output("out", f32, {m, n}), cast(f32, x));
            });
            lines expected;
            for (std::size_t at = 0; at < data.size(); ++at) {
                expected.push_back(
                    fmt::format("x[m={}, n={}] = {}", at / 70, at % 70,
                                type == boolean ? fmt::to_string(data[at] > 0) : fmt::to_string(data[at])));
            }
            km::schedule const wanted = km::schedule{}.tile(km::dimension_value{"m", 2}, km::dimension_value{"n", 32});
            CHECK(printed_by(where, [&] { CHECK(test.run(where, "out", wanted) == data); }) == expected);
        }
    }
}

TEST_CASE("the sums of a pipelined loop are printed after each trip, with the tiles that they stand in") {
    for (km::device const& where : km::test::every_device()) {
        INFO(where.name());
        trial test;
        auto const m = test.dim("m", 3);
        auto const n = test.dim("n", 8);
        auto const k = test.dim("k", 192);
        std::vector<double> const a = test.numbers(std::size_t{3} * 192);
        std::vector<double> const b = test.numbers(std::size_t{8} * 192);
        test.kernel.for_each_workgroup({m, n}, [&] {
            auto const sums = test.kernel.variable("sums", f32, {m, n});
            test.kernel.for_each(km::tiles(64, k), [&] {
                test.kernel.assign(
                    sums, sums + contract(f32, test.input("a", f16, {m, k}, a), test.input("b", f16, {n, k}, b), k));
                test.kernel.print("sums", sums);
            });
            test.kernel.print("k", test.kernel.extent(k));
            test.kernel.store(test.output("out", f32, {m, n}), sums);
        });
        lines expected;
        std::vector<double> totals(24);
        for (std::size_t at = 0; at < totals.size(); ++at) {
            for (std::size_t step = 0; step < 192; ++step) {
                totals[at] += a[at / 8 * 192 + step] * b[at % 8 * 192 + step];
                if (step % 64 == 63) {
                    expected.push_back(
                        fmt::format("sums[m={}, n={}, k={}..] = {}", at / 8, at % 8, step - 63, totals[at]));
                }
            }
        }
        expected.emplace_back("k[m=0.., n=0..] = 192");
        km::schedule const wanted = km::schedule{}.tile(km::dimension_value{"m", 64}, km::dimension_value{"n", 32});
        CHECK(printed_by(where, [&] { CHECK(test.run(where, "out", wanted) == totals); }) == expected);
    }
}

TEST_CASE("a condition chooses what is printed, a name stays text, and a call prints only its own values") {
    using namespace typed;
    for (km::device const& where : km::test::devices()) {
        std::vector<float> values(1000, 1);
        values[3] = -0.2F;
        values[999] = -INFINITY;
        auto input = where.upload(values);
        auto output = where.allocate<float>(values.size());
        auto const run = km::compile(halve, where);
        for (int turn = 0; turn < 2; ++turn) {
            CHECK(printed_by(where, [&] { run(x = km::view(input, {1000}), y = km::view(output, {1000})); }) ==
                  lines{"half {} %s[i=3] = -0.1", "half {} %s[i=999] = -inf"});
        }
    }
}

TEST_CASE("past the limit, a call says how many values it left out") {
    using namespace typed;
    for (km::device const& where : km::test::devices()) {
        auto input = where.upload(std::vector<float>(17000, -2));
        auto output = where.allocate<float>(17000);
        lines const found = printed_by(
            where, [&] { km::compile(halve, where)(x = km::view(input, {17000}), y = km::view(output, {17000})); });
        REQUIRE(found.size() == 16385);
        CHECK(found.back().starts_with("616 more values were left out"));
        CHECK(where.download(output) == std::vector<float>(17000, -1));
    }
}

TEST_CASE("a print changes nothing about which tiles the library may choose") {
    trial test;
    auto const m = test.dim("m", 2);
    auto const n = test.dim("n", 300);
    test.kernel.for_each_workgroup({m}, [&] {
        auto const total = test.kernel.variable("total", f32, {m});
        test.kernel.for_each(n, [&] {
            test.kernel.assign(total, total + sum(test.input("x", f32, {m, n}, std::vector(600, 1.0)), n));
            test.kernel.print("so far", total);
        });
        test.kernel.store(test.output("out", f32, {m}), total);
    });
    for (km::device const& where : km::test::devices()) {
        lines const found = printed_by(where, [&] { CHECK(test.run(where, "out") == std::vector(2, 300.0)); });
        REQUIRE(!found.empty());
        CHECK(found.back().ends_with("] = 300"));
    }
}

TEST_CASE("a failed check gives its indices, after what was printed before it") {
    for (km::device const& where : km::test::every_device()) {
        if (!where.is_emulated() && std::getenv("KERNELMILL_STOP_GPU") == nullptr) {
            km::test::skip("it leaves a GPU unusable: run it alone, with KERNELMILL_STOP_GPU=trap");
            return;
        }
        trial test;
        auto const row = test.dim("row", 9);
        auto const column = test.dim("column", 100);
        std::vector<double> data(900, 1);
        data[777] = 3;
        test.kernel.for_each_workgroup({row, column}, [&] {
            auto const x = test.input("x", i32, {row, column}, data);
            test.kernel.if_(x == 3, [&] { test.kernel.print("x", x); });
            test.kernel.check("small", x < 3);
            test.kernel.store(test.output("out", i32, {row, column}), x);
        });
        CHECK(printed_by(where, [&] {
                  CHECK_REFUSED(test.run(where, "out"),
                                R"(the check "small" of kernel "trial" failed at row=7, column=77)");
              }) == lines{"x[row=7, column=77] = 3"});
        CHECK(where.failed_check() == "");
    }
}
