// Several dimensions in one side of a product.
#include "refused.hpp"
#include "trial.hpp"

namespace km = kernelmill;
using enum km::element_type;
using km::test::tabulate;
using km::test::total;
using km::test::trial;

namespace {

/// Rows (group, m) times rows (pair, n), plus what tells each of the four dimensions apart.
struct grouped_product : trial {
    static constexpr int groups = 7, rows = 19, pairs = 2, columns = 40, depth = 48;
    km::dynamic::dimension group = dim("group", groups), m = dim("m", rows), pair = dim("pair", pairs),
                           n = dim("n", columns), k = dim("k", depth);
    std::vector<double> left = numbers(groups * rows * depth), right = numbers(pairs * columns * depth),
                        bias = numbers(groups);
    km::dynamic::value sums = kernel.variable("sums", f32, {group, m, pair, n});

    void sum() {
        auto const a = input("a", f16, {group, m, k}, left), b = input("b", f16, {pair, n, k}, right);
        kernel.assign(sums, input("bias", f32, {group}, bias) +
                                km::cast(f32, kernel.index(m) * kernel.index(group) + kernel.extent(m)));
        kernel.for_each(k, [&] { kernel.assign(sums, sums + km::contract(f32, a, b, k)); });
    }

    double expected(int row, int column) const {
        int const of_group = row / rows;
        return bias[of_group] + row % rows * of_group + rows +
               total(depth, [&](int at) { return left[row * depth + at] * right[column * depth + at]; });
    }
};

} // namespace

TEST_CASE("further dimensions share the sides of a product, whole or not") {
    grouped_product test;
    test.kernel.for_each_workgroup({test.group, test.m, test.pair, test.n}, [&] {
        test.sum();
        test.kernel.store(test.output("c", f32, {test.group, test.m, test.pair, test.n}), test.sums);
    });
    auto const expected = tabulate(test.groups * test.rows, test.pairs * test.columns,
                                   [&](int row, int column) { return test.expected(row, column); });
    for (km::schedule const& wanted :
         {km::schedule{}.tile(test.group = 4), km::schedule{}.tile(test.group = 8, test.m = 8),
          km::schedule{}.tile(test.pair = 2, test.n = 32)}) {
        test.expect("c", expected, wanted);
        km::schedule const whole = test.program_for(km::target::sm_90, wanted).schedule();
        CHECK(whole.tile_of("group") * whole.tile_of("pair") == wanted.tile_of("group") + wanted.tile_of("pair"));
        CHECK(test.program_for(km::target::sm_90, whole).schedule() == whole);
    }
    CHECK_REFUSED(test.program_for(km::target::gfx942, km::schedule{}.tile(test.group = 3)), "a power of two");
}

TEST_CASE("a scatter stores nothing for the places that a further dimension's last tile lacks") {
    grouped_product test;
    auto const line = test.dim("line", (test.groups + 1) * test.rows);
    test.kernel.for_each_workgroup({km::tiles(4, test.group), test.m, test.pair, test.n}, [&] {
        test.sum();
        test.kernel.scatter(test.output("c", f32, {line, test.pair, test.n}), test.sums,
                            {line = test.kernel.index(test.group) * test.rows + test.kernel.index(test.m)});
    });
    test.expect("c", tabulate((test.groups + 1) * test.rows, test.pairs * test.columns, [&](int row, int column) {
                    return row < test.groups * test.rows ? test.expected(row, column) : trial::poison;
                }));
}

TEST_CASE("a reduction along a further dimension keeps it out of the side") {
    grouped_product test;
    test.kernel.for_each_workgroup({km::tiles(4, test.group), test.m, test.pair, test.n}, [&] {
        test.sum();
        test.kernel.store(test.output("c", f32, {test.group, test.m, test.pair, test.n}),
                          test.sums - km::max(test.sums, test.group));
    });
    CHECK_REFUSED(test.program_for(km::target::gfx942), "no reduction, branch, check or print");
}

TEST_CASE("a scatter into an LDS tile keeps a further dimension out of the side") {
    grouped_product test;
    auto const bin = test.dim("bin", 16);
    test.kernel.for_each_workgroup({km::tiles(4, test.group), test.m, test.pair, test.n}, [&] {
        test.sum();
        auto const marks = test.kernel.lds_tile("marks", f32, {bin});
        test.kernel.scatter(marks, 1, {bin = test.kernel.index(test.group) % 4});
        test.kernel.store(test.output("c", f32, {test.group, test.m, test.pair, test.n}),
                          test.sums + km::sum(marks, bin));
    });
    CHECK_REFUSED(test.program_for(km::target::gfx942, km::schedule{}.tile(bin = 16)), "no access to an LDS tile");
}

TEST_CASE("the merged rows stay the side where an operand has a third dimension of its own") {
    trial test;
    auto const batch = test.dim("batch", 2), group = test.dim("group", 3), m = test.dim("m", 10), n = test.dim("n", 24),
               k = test.dim("k", 32);
    auto const left = test.numbers(60 * 32), right = test.numbers(24 * 32);
    test.kernel.for_each_workgroup({batch, km::tiles(4, group), m, n}, [&] {
        auto const a = test.input("a", f16, {batch, group, m, k}, left);
        test.kernel.store(test.output("c", f32, {batch, group, m, n}),
                          km::contract(f32, a, test.input("b", f16, {n, k}, right), k));
    });
    test.expect("c", tabulate(60, 24, [&](int row, int column) {
                    return total(32, [&](int at) { return left[row * 32 + at] * right[column * 32 + at]; });
                }));
}
