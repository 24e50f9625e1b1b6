// Tile programs on every size of element, on more dimensions than two, and on tiles that are no power of two.
#include "trial.hpp"

namespace km = kernelmill;
using enum km::element_type;
using km::test::tabulate;
using km::test::total;
using km::test::trial;

TEST_CASE("variables of every size trade values in loops and branches, uniform or not") {
    for (km::element_type const type : {u8, bf16, i64, f64}) {
        for (bool const uniform : {false, true}) {
            trial test;
            km::dynamic& kernel = test.kernel;
            trial::axes const along = uniform ? trial::axes{} : trial::axes{test.dim("i", 200)};
            auto const counts = uniform ? std::vector{3.0} : test.numbers(200, 0, 5);
            auto const first = kernel.variable("first", type, along), second = kernel.variable("second", type, along);
            auto const spare = kernel.variable("spare", type, along), left = kernel.variable("left", type, along);
            auto const odd = kernel.variable("odd", boolean, along);
            kernel.for_each_workgroup(along, [&] {
                kernel.assign(left, test.input("x", type, along, counts));
                kernel.assign(second, 1);
                kernel.while_(left > 0, [&] {
                    kernel.assign(spare, first);
                    kernel.assign(first, second);
                    kernel.assign(second, spare + second);
                    kernel.assign(odd, !odd);
                    kernel.if_(odd, [&] { kernel.assign(first, first + 1); });
                    kernel.assign(left, left - 1);
                });
                kernel.store(test.output("out", type, along), km::select(odd, first, second));
            });
            test.expect("out", tabulate(1, static_cast<int>(counts.size()), [&](int, int at) {
                            std::pair both{0, 1};
                            for (int trip = 1; trip <= counts[at]; ++trip) {
                                both = {both.second + trip % 2, both.first + both.second};
                            }
                            return static_cast<int>(counts[at]) % 2 == 1 ? both.first : both.second;
                        }));
        }
    }
}

TEST_CASE("a batch of contractions runs in nested loops, unrolled or not") {
    for (int const unroll : {1, 2}) {
        trial test;
        km::dynamic& kernel = test.kernel;
        auto const batch = test.dim("batch", 3), m = test.dim("m", 40), n = test.dim("n", 72), k = test.dim("k", 72);
        auto const left = test.numbers(3 * 40 * 72), right = test.numbers(72 * 72);
        auto const product =
            km::contract(f32, test.input("a", f16, {batch, m, k}, left), test.input("b", f16, {n, k}, right), k);
        auto const sums = kernel.variable("sums", f32, {batch, m, n});
        auto const one_tile = [&] {
            kernel.assign(sums, 0);
            kernel.for_each(k, [&] { kernel.assign(sums, sums + product); }, unroll);
            kernel.store(test.output("out", f32, {batch, m, n}), sums);
        };
        kernel.for_each_workgroup({m}, [&] { kernel.for_each(n, [&] { kernel.for_each(batch, one_tile, unroll); }); });
        test.expect("out",
                    tabulate(3 * 40, 72,
                             [&](int row, int column) {
                                 return total(72,
                                              [&](int at) { return left[row * 72 + at] * right[column * 72 + at]; });
                             }),
                    km::schedule{}.tile(m = 64, n = 32, k = 32).stages(3));
    }
}

TEST_CASE_FIXTURE(trial, "three dimensions go through LDS, reductions and a branch, in tiles and waves of any count") {
    auto const p = dim("p", 5), q = dim("q", 9), r = dim("r", 56);
    auto const data = numbers(5 * 9 * 56);
    auto const staged = kernel.lds_tile("staged", i32, {r, p, q});
    auto const sums = kernel.variable("sums", i32, {p}), partial = kernel.variable("partial", i32, {p, r});
    kernel.for_each_workgroup({p}, [&] {
        kernel.for_each(r, [&] {
            kernel.assign(partial, 0);
            kernel.for_each(q, [&] {
                kernel.assign(staged, input("x", i32, {p, q, r}, data));
                kernel.assign(partial, partial + km::sum(staged, q));
            });
            kernel.if_(partial > 0, [&] { kernel.assign(partial, partial * 2); });
            kernel.assign(sums, sums + km::sum(partial, r));
        });
        kernel.store(output("out", i32, {p}), sums);
    });
    auto const expected = tabulate(5, 1, [&](int first, int) {
        return total(56, [&](int last) {
            double const sum = total(9, [&](int middle) { return data[(first * 9 + middle) * 56 + last]; });
            return sum > 0 ? 2 * sum : sum;
        });
    });
    expect("out", expected);
    expect("out", expected, km::schedule{}.tile(p = 3, q = 5, r = 12).waves(r = 3));
    expect("out", expected, km::schedule{}.tile(p = 2, q = 6, r = 40).waves(r = 5));
}

namespace {

/// (q k') v in a loop over the keys. Every sum is a whole number that f16 holds.
void check_chained_products(int depth, auto const& schedule_of) {
    trial test;
    km::dynamic& kernel = test.kernel;
    int const queries = 64, keys = 96;
    auto const m = test.dim("m", queries), n = test.dim("n", keys), d = test.dim("d", depth), w = test.dim("w", depth);
    auto const q = test.numbers(queries * depth, -2, 2), k = test.numbers(keys * depth, -2, 2);
    auto const v = test.numbers(keys * depth, -2, 2);
    auto const scores = km::contract(f32, test.input("q", f16, {m, d}, q), test.input("k", f16, {n, d}, k), d);
    auto const product = km::contract(f32, km::cast(f16, scores), test.input("v", f16, {n, w}, v), n);
    auto const sums = kernel.variable("sums", f32, {m, w});
    kernel.for_each_workgroup({m}, [&] {
        kernel.for_each(n, [&] { kernel.assign(sums, sums + product); });
        kernel.store(test.output("out", f32, {m, w}), sums);
    });
    auto const exact = tabulate(queries, keys, [&](int row, int key) {
        return total(depth, [&](int at) { return q[row * depth + at] * k[key * depth + at]; });
    });
    test.expect("out",
                tabulate(queries, depth,
                         [&](int row, int column) {
                             return total(keys,
                                          [&](int key) { return exact[row * keys + key] * v[key * depth + column]; });
                         }),
                schedule_of(m, n));
}

} // namespace

TEST_CASE("a product of a product runs with any number of stages") {
    for (int const stages : {1, 2, 3}) {
        CAPTURE(stages);
        check_chained_products(
            64, [&](auto const& m, auto const& n) { return km::schedule{}.tile(m = 64, n = 32).stages(stages); });
    }
}

TEST_CASE("the default schedule gives up stages where the smallest tiles do not fit") {
    check_chained_products(256, [](auto const&...) { return km::schedule{}; });
}

TEST_CASE("each compound assignment applies its own operator") {
    constexpr km::dim<"i"> i;
    constexpr auto held = km::variable<"held", km::i32>(i);
    constexpr auto out = km::tensor<"out", km::i32>(i);
    constexpr auto kernel = km::kernel<"compound">(
        km::for_each_workgroup(km::tiles(i))(held += 11, held -= 2, held *= 5, held /= 3, km::store(out, held)));
    for (km::device const& device : km::test::devices()) {
        auto result = device.upload(std::vector{-1});
        km::compile(kernel, device)(out = km::view(result, {1}));
        CHECK(device.download(result)[0] == 15);
    }
}
