// What each statement of the tile language means, where the random nests do not reach.
#include "refused.hpp"
#include "trial.hpp"

namespace km = kernelmill;
using enum km::element_type;
using km::test::tabulate;
using km::test::total;
using km::test::trial;

TEST_CASE("a counted loop takes its trips for any bounds, step and unrolling") {
    struct bounds {
        km::element_type type;
        std::int64_t first, end;
        int step, unroll;
    };
    for (auto const [type, first, end, step, unroll] : {bounds{u32, 0, 0, 1, 1},
                                                        {u32, 7, 3, 1, 2},
                                                        {u32, 2, 13, 1, 4},
                                                        {i32, -9, 6, 4, 3},
                                                        {i32, 5, -5, 1, 1},
                                                        {u32, 0xfffffff0, 0xffffffff, 7, 1},
                                                        {i32, -0x7fffffff, 0x7fffffff, 0x40000000, 2},
                                                        {u32, 9, 0, -1, 4},
                                                        {u32, 3, 7, -1, 1},
                                                        {u32, 8, 1, -5, 2},
                                                        {i32, 6, -9, -4, 3},
                                                        {i32, -2, -2, -1, 1},
                                                        {u32, 0xffffffff, 0, -0x7fffffff, 1},
                                                        {i32, 0x7fffffff, -0x80000000LL, -0x7fffffff - 1, 2}}) {
        for (bool const in_memory : {false, true}) {
            CAPTURE(first);
            trial test;
            auto const bound = [&, type = type](char const* name, std::int64_t number) {
                return in_memory ? test.input(name, type, {}, {static_cast<double>(number)})
                                 : test.scalar(name, type, static_cast<double>(number));
            };
            auto const counter = test.kernel.counter("counter", type);
            auto const sum = test.kernel.variable("sum", i64, {});
            test.kernel.for_each_workgroup({}, [&, first = first, end = end, step = step, unroll = unroll] {
                test.kernel.for_each(
                    counter, bound("first", first), bound("end", end),
                    [&] { test.kernel.assign(sum, sum * 3 + km::cast(i64, counter)); }, step, unroll);
                test.kernel.store(test.output("out", i64, {}), sum);
            });
            std::int64_t expected = 0;
            for (std::int64_t at = first; step > 0 ? at < end : at > end; at += step) {
                expected = expected * 3 + at;
            }
            test.expect("out", {static_cast<double>(expected)});
        }
    }
}

TEST_CASE_FIXTURE(trial,
                  "a variable starts at zero, again in each run of its scope, and keeps what a short tile lacks") {
    auto const i = dim("i", 300);
    auto const data = numbers(300);
    auto const x = input("x", f32, {i}, data);
    auto const partial = kernel.variable("partial", f32, {i});
    auto const runs = kernel.variable("runs", f32, {});
    auto const inner = kernel.variable("inner", f32, {});
    kernel.for_each_workgroup({}, [&] {
        kernel.for_each(i, [&] {
            kernel.assign(partial, partial + x + 1);
            kernel.scope([&] {
                kernel.assign(inner, inner + 1000);
                kernel.assign(runs, runs + inner);
            });
        });
        kernel.store(output("out", f32, {}), km::sum(partial, i) + runs);
    });
    expect("out", {total(300, [&](int at) { return data[at] + 1; }) + 3000}, km::schedule{}.tile(i = 128));
}

TEST_CASE_FIXTURE(trial, "work-items know their places, and trade values through LDS") {
    auto const i = dim("i", 700);
    auto const item = km::dynamic::work_item();
    auto const data = numbers(700, 0, 1000);
    auto const shared = kernel.lds_tile("shared", i32, {item});
    kernel.for_each_workgroup({i}, [&] {
        auto const place = kernel.workgroup_index() * kernel.extent(item) + kernel.index(item);
        kernel.assign(shared, km::gather(input("x", i32, {i}, data), {i = place}));
        kernel.barrier();
        auto const mirrored = km::gather(shared, {item = kernel.tile_size(i) - 1 - kernel.index(item)});
        kernel.scatter(output("out", i32, {i}), mirrored + km::cast(i32, kernel.tile_index(i)), {i = place});
    });
    expect("out",
           tabulate(1, 700,
                    [&](int, int at) {
                        int const other = at / 256 * 256 + 255 - at % 256;
                        return (other < 700 ? data[other] : 0) + static_cast<int>(at / 256);
                    }),
           km::schedule{}.tile(i = 256, item = 256));
}

TEST_CASE("a tile turns in LDS, padded or swizzled, in every size of element") {
    for (km::element_type const type : {u8, bf16, f32, f64}) {
        for (int const padding : {km::swizzled_rows, 0, 1, 4}) {
            CAPTURE(padding);
            trial test;
            auto const row = test.dim("row", 80), column = test.dim("column", 48);
            auto const data = test.numbers(80 * 48, 0, 100);
            auto const staged = test.kernel.lds_tile("staged", type, {row, column}, padding);
            test.kernel.for_each_workgroup({row, column}, [&] {
                test.kernel.assign(staged, test.input("x", type, {row, column}, data));
                test.kernel.store(test.output("out", type, {column, row}), staged);
            });
            test.expect("out", tabulate(48, 80, [&](int across, int down) { return data[down * 48 + across]; }));
        }
    }
}

TEST_CASE_FIXTURE(trial, "statements take effect in order, also where work-items read what others stored") {
    auto const i = dim("i", 512);
    auto data = numbers(512, 0, 9);
    auto const x = input("x", i32, {i}, data);
    kernel.for_each_workgroup({}, [&] {
        kernel.for_each(kernel.counter("round"), 0, 3,
                        [&] { kernel.store(x, x + km::gather(x, {i = (kernel.index(i) + 200) % kernel.extent(i)})); });
    });
    for (int round = 0; round < 3; ++round) {
        data = tabulate(1, 512, [&](int, int at) { return data[at] + data[(at + 200) % 512]; });
    }
    expect("x", data);
}

TEST_CASE_FIXTURE(trial, "LDS that a tile no longer needs is used again") {
    auto const i = dim("i", 8192);
    auto data = numbers(8192);
    auto const held = kernel.variable("held", f32, {i});
    kernel.for_each_workgroup({}, [&] {
        kernel.assign(held, input("x", f32, {i}, data));
        // Together these are more than any target has.
        for (int turn = 0; turn < 9; ++turn) {
            auto const staged = kernel.lds_tile("staged" + std::to_string(turn), f32, {i});
            kernel.assign(staged, held);
            kernel.assign(held, km::gather(staged, {i = (kernel.index(i) + 333) % 8192}));
        }
        kernel.store(output("out", f32, {i}), held);
    });
    expect("out", tabulate(1, 8192, [&](int, int at) { return data[(at + 9 * 333) % 8192]; }),
           km::schedule{}.waves(i = 8));
}

TEST_CASE_FIXTURE(trial, "a value that all work-items share takes the scalar path") {
    auto const row = dim("row", 5), column = dim("column", 100), pair = dim("pair", 2);
    auto const data = numbers(500), offsets = numbers(10);
    kernel.for_each_workgroup({row}, [&] {
        auto const shift =
            km::gather(input("offsets", i64, {row, pair}, offsets), {pair = kernel.workgroup_index() % 2});
        kernel.store(output("out", i64, {row}), km::sum(input("x", i64, {row, column}, data), column) + shift);
    });
    auto const expected = tabulate(5, 1, [&](int at, int) {
        return total(100, [&](int other) { return data[at * 100 + other]; }) + offsets[2 * at + at % 2];
    });
    expect("out", expected, km::schedule{}.tile(row = 1).options({.scalar_stores = true}));
    if (last_code.find("amdhsa--gfx1") != std::string::npos) {
        CHECK(last_code.find("s_buffer_load_b64") != std::string::npos);
    } else if (last_code.find("amdgcn") != std::string::npos) {
        CHECK(last_code.find("s_buffer_load_dwordx2") != std::string::npos);
        CHECK(last_code.find("s_dcache_wb") != std::string::npos);
    }
}

TEST_CASE("a failed check stops the kernel with its name, unless checks are off") {
    std::string const name = "x < 3; \"é\" // {}";
    for (bool const has_condition : {true, false}) {
        trial test;
        auto const i = test.dim("i", 100);
        std::vector<double> data(100, 1);
        data[77] = 3;
        test.kernel.for_each_workgroup({i}, [&] {
            auto const x = test.input("x", i32, {i}, data);
            // Past the extent a load gives zero, and nothing is checked.
            test.kernel.check("not zero", x != 0);
            has_condition ? test.kernel.check(name, x < 3)
                          : test.kernel.if_(x == 3, [&] { test.kernel.check(name, false); });
            test.kernel.store(test.output("out", i32, {i}), x);
        });
        test.expect("out", data, km::schedule{}.options({.checks = km::check_action::off}));
        for (km::device const& device : km::test::devices()) {
            for (km::check_action const action : {km::check_action::trap, km::check_action::memory_fault}) {
                if (device.name().starts_with("emulator")) {
                    CHECK_REFUSED(test.run(device, "out", km::schedule{}.options({.checks = action})), name.c_str());
                }
            }
        }
    }
}

TEST_CASE_FIXTURE(trial, "a failed check stops a GPU") {
    char const* const action = std::getenv("KERNELMILL_STOP_GPU");
    if (action == nullptr) {
        km::test::skip("it leaves a GPU unusable: run it alone, with KERNELMILL_STOP_GPU=trap or memory_fault");
        return;
    }
    auto const i = dim("i", 100);
    kernel.for_each_workgroup({i}, [&] {
        kernel.check("early", kernel.index(i) != 77);
        kernel.store(output("out", i32, {i}), 1);
    });
    auto const chosen = std::string_view(action) == "trap" ? km::check_action::trap : km::check_action::memory_fault;
    CHECK_THROWS_AS(run(km::test::devices().at(0), "out", km::schedule{}.options({.checks = chosen})), km::error);
}

namespace typed {

constexpr km::dim<"i"> i;
constexpr auto limit = km::tensor<"limit", km::i32>(i);
constexpr auto out = km::tensor<"out", km::i64>(i);
constexpr auto j = km::variable<"j">(i);
constexpr auto sum = km::variable<"sum", km::i64>(i);
constexpr auto step = km::counter<"step", km::i32>();

// clang-format off
constexpr auto every_statement = km::kernel<"every_statement">(km::for_each_workgroup()(
    km::for_each(km::tiles(i), km::unroll<2>)(km::scope(
        km::for_(j = 0, j < limit, j += 2)(sum += km::cast<km::i64>(j)),
        km::no_op,
        km::for_each(km::range<3>(step, -3, 7), km::unroll<km::unroll_fully>)(
            km::if_(step < 0)(sum += 100).else_(km::block(sum += 1000, km::wait_all))),
        km::for_each(km::range<-2>(step, 4, -1), km::unroll<km::unroll_fully>)(sum = 2 * sum + km::cast<km::i64>(step)),
        km::store(out, sum + km::stride(limit, i)))),
    km::barrier,
    km::with_tile(km::tiles<128>(i), 1)(km::check<"stored">(out > 3000), km::store(out, -out))));
// clang-format on

TEST_CASE("each typed statement expands to what it says, with its numbers in place") {
    std::vector<km::i32> limits(2 * 300);
    std::vector<km::i64> expected;
    for (int at = 0; at < 300; ++at) {
        limits[2 * at] = at % 11;
        expected.push_back(
            static_cast<km::i64>(8 * (3100 + total((at % 11 + 1) / 2, [](int half) { return 2 * half; })) + 22) *
            (at / 128 == 1 ? -1 : 1));
    }
    for (km::device const& device : km::test::devices()) {
        auto const given = device.upload(limits);
        auto result = device.upload(std::vector<km::i64>(300, 7));
        km::compile(every_statement, device)(limit = km::view(given, {300}, {2}), out = km::view(result, {300}));
        CHECK(device.download(result) == expected);
    }
}

} // namespace typed
