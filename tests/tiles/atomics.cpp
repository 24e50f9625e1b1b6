// Updates of a tensor from many workgroups at once.
#include "refused.hpp"
#include "trial.hpp"

namespace km = kernelmill;
using namespace km::test;
using enum km::element_type;

namespace {

int const count = 1500;
int const bins = 11;

TEST_CASE("atomic add, min and max reach their bins, and places out of range are dropped") {
    for (km::element_type const type : {i32, u32, i64, u64, f32, f64}) {
        trial t;
        auto const n = t.dim("n", count), bin = t.dim("bin", bins);
        int const least = type == u32 || type == u64 ? 0 : -90;
        std::vector<double> const places = t.numbers(count, -1, bins), start = t.numbers(bins, least, 90);
        std::vector<double> values = t.numbers(count, least, 90);
        for (int at = 0; at < count; ++at) {
            // Some bins see one sign alone.
            values[at] = places[at] == 1                ? std::abs(values[at])
                         : places[at] == 2 && least < 0 ? -1 - std::abs(values[at])
                                                        : values[at];
        }
        auto const x = t.input("x", type, {n}, values), where = t.input("places", i32, {n}, places);
        auto const target = [&](std::string const& name) {
            return km::gather(t.input(name, type, {bin}, start), {bin = where});
        };
        t.kernel.for_each_workgroup({km::tiles(256, n)}, [&] {
            t.kernel.atomic_min(target("least"), x);
            t.kernel.atomic_max(target("most"), x);
            if (type != f64) {
                t.kernel.atomic_add(target("sum"), x);
            }
        });
        auto const folded = [&](auto const& combine) {
            return tabulate(1, bins, [&](int /*row*/, int own) {
                double result = start[own];
                for (int at = 0; at < count; ++at) {
                    result = places[at] == own ? combine(result, values[at]) : result;
                }
                return result;
            });
        };
        CAPTURE(name_of(type));
        t.expect("least", folded(std::ranges::min));
        t.expect("most", folded(std::ranges::max));
        if (type != f64) {
            t.expect("sum", folded(std::plus{}));
        }
    }
}

TEST_CASE("an update of a tile happens once, however many lanes hold it") {
    trial t;
    auto const m = t.dim("m", 70), n = t.dim("n", 3);
    std::vector<double> const x = t.numbers(210);
    t.kernel.for_each_workgroup({km::tiles(16, m)}, [&] {
        auto const given = t.input("x", i32, {m, n}, x);
        t.kernel.atomic_add(t.input("columns", i32, {n}, {1, 2, 3}), km::sum(given, m));
        t.kernel.atomic_add(t.input("groups", i32, {}, {0}), 1);
    });
    t.expect("columns", tabulate(1, 3, [&](int /*row*/, int column) {
                 return column + 1 + total(70, [&](int row) { return x[row * 3 + column]; });
             }));
    t.expect("groups", {5});
}

TEST_CASE("a scatter adds rows at the level of tensors") {
    trial t;
    auto const row = t.dim("row", 90), word = t.dim("word", 7), n = t.dim("n", 50);
    std::vector<double> const x = t.numbers(4500), places = t.numbers(90, 0, 6);
    t.kernel.scatter_add(t.output("y", f32, {word, n}), t.input("x", f32, {row, n}, x),
                         {word = t.input("places", i32, {row}, places)});
    t.expect("y", tabulate(7, 50, [&](int own, int column) {
                 return trial::poison + total(90, [&](int at) { return places[at] == own ? x[at * 50 + column] : 0; });
             }));
}

TEST_CASE("an update needs a type that has one, and a tensor that is reached in no other way") {
    auto const build = [](km::element_type type, bool reads) {
        trial t;
        auto const n = t.dim("n", 8);
        auto const y = t.output("y", type, {n});
        t.kernel.for_each_workgroup({n}, [&] { t.kernel.atomic_add(y, reads ? y : t.unfilled("x", type, {n})); });
        return t.text_for(km::target::sm_90);
    };
    CHECK_REFUSED(build(f16, false), "f16");
    CHECK_REFUSED(build(f32, true), "\"y\"");
}

} // namespace
