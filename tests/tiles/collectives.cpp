// Scans, reductions by a rule, sorts and argmax.
#include "refused.hpp"
#include "trial.hpp"

#include <numeric>

namespace km = kernelmill;
using namespace km::test;
using enum km::element_type;

namespace {

TEST_CASE("a rule that does not commute is applied in order, in a scan and in a reduction, along either axis") {
    for (auto const& [rows, columns, along_rows] : {std::tuple{3, 700, true}, {37, 5, false}, {9, 1, true}}) {
        for (bool const scans : {true, false}) {
            trial t;
            auto const m = t.dim("m", rows), n = t.dim("n", columns);
            std::vector<double> slopes = t.numbers(std::size_t{1} * rows * columns, 0, 1);
            std::ranges::for_each(slopes, [](double& slope) { slope = 2 * slope - 1; });
            std::vector<double> const offsets = t.numbers(slopes.size());
            auto const a = t.kernel.variable("slope", f32, {m, n}), b = t.kernel.variable("offset", f32, {m, n});
            auto const compose = [&] {
                t.kernel.assign(b, km::earlier(b) * a + b);
                t.kernel.assign(a, km::earlier(a) * a);
            };
            t.kernel.for_each_workgroup({along_rows ? m : n}, [&, along_rows = along_rows] {
                t.kernel.assign(a, t.input("a", f32, {m, n}, slopes));
                t.kernel.assign(b, t.input("b", f32, {m, n}, offsets));
                scans ? t.kernel.scan(along_rows ? n : m, compose) : t.kernel.reduce(along_rows ? n : m, compose);
                t.kernel.store(t.output("y", f32, {m, n}), b);
            });
            t.expect("y", tabulate(rows, columns,
                                   [&, rows = rows, columns = columns, along_rows = along_rows](int row, int column) {
                                       double state = 0;
                                       for (int step = 0; step < (scans        ? (along_rows ? column : row) + 1
                                                                  : along_rows ? columns
                                                                               : rows);
                                            ++step) {
                                           int const at = along_rows ? row * columns + step : step * columns + column;
                                           state = state * slopes[at] + offsets[at];
                                       }
                                       return state;
                                   }));
        }
    }
}

TEST_CASE("a sort is stable, carries other variables along, and has NaN as the greatest") {
    int const count = 300;
    for (bool const descends : {false, true}) {
        trial t;
        auto const m = t.dim("m", 2), n = t.dim("n", count);
        std::vector<double> keys = t.numbers(std::size_t{2} * count, -20, 20);
        keys[7] = keys[250] = NAN;
        keys[9] = INFINITY;
        keys[299] = -INFINITY;
        auto const key = t.kernel.variable("key", f16, {m, n}), place = t.kernel.variable("place", u32, {m, n});
        t.kernel.for_each_workgroup({m}, [&] {
            t.kernel.assign(key, t.input("x", f16, {m, n}, keys));
            t.kernel.assign(place, t.kernel.index(n));
            descends ? t.kernel.sort_descending(n, key, {place}) : t.kernel.sort(n, key, {place});
            t.kernel.store(t.output("y", u32, {m, n}), place);
        });
        t.expect("y", tabulate(2, count, [&](int row, int rank) {
                     std::vector<int> order(count);
                     std::iota(order.begin(), order.end(), 0);
                     std::ranges::sort(order, {}, [&](int at) {
                         double const own = keys[row * count + at];
                         return std::pair{
                             (descends ? -1 : 1) * (std::isnan(own) ? 200 : std::clamp(own, -100.0, 100.0)), at};
                     });
                     return order[rank];
                 }));
    }
}

TEST_CASE(
    "argmax gives the lowest index of a tie, the first NaN, and 0 for a row of minus infinity, on every schedule") {
    int const count = 40'000;
    for (km::element_type const type : {f32, bf16}) {
        trial t;
        auto const m = t.dim("m", 4), n = t.dim("n", count);
        std::vector<double> x = t.numbers(std::size_t{4} * count, -9, -1);
        x[39'999] = x[12'345] = x[12'346] = 5;
        x[count + 3] = INFINITY;
        x[count + 30'001] = x[count + 777] = NAN;
        std::fill_n(&x[std::size_t{2} * count], count, -INFINITY);
        x[3 * count + 100] = -0.0;
        x[3 * count + 200] = 0;
        t.kernel.store(t.output("y", u32, {m}), km::argmax(t.input("x", type, {m, n}, x), n));
        for (km::schedule const& wanted : {km::schedule{}, km::schedule{}.tile(m = 4, n = 256)}) {
            t.expect("y", {12'345, 777, 0, 100}, wanted);
        }
    }
}

TEST_CASE("the rule of a scan only assigns variables") {
    trial t;
    auto const m = t.dim("m", 2), n = t.dim("n", 8);
    auto const sums = t.kernel.variable("sums", f32, {m, n});
    auto const build = [&] {
        t.kernel.for_each_workgroup(
            {m}, [&] { t.kernel.scan(n, [&] { t.kernel.store(t.output("y", f32, {m, n}), km::earlier(sums)); }); });
        return t.text_for(km::target::sm_90);
    };
    CHECK_REFUSED(build(), "may only assign variables");
}

} // namespace
