// Loops over a range of places or backwards, parts of tensors, and grids with extents of their own.
#include "refused.hpp"
#include "trial.hpp"

namespace km = kernelmill;
using enum km::element_type;
using km::test::tabulate;
using km::test::total;
using km::test::trial;

TEST_CASE("only the places of a loop's range are contracted, summed and stored") {
    int const rows = 20;
    int const depth = 300;
    for (auto const& [first, end] :
         {std::pair{0, 300}, {37, 290}, {70, 75}, {-5, 1000}, {200, 100}, {64, 128}, {9, -1}}) {
        for (bool const backwards : {false, true}) {
            CAPTURE(first);
            trial test;
            km::dynamic& kernel = test.kernel;
            auto const m = test.dim("m", rows);
            auto const n = test.dim("n", rows);
            auto const k = test.dim("k", depth);
            auto const inside = [first, end](int at) { return at >= first && at < end; };
            auto const numbers = test.numbers(std::size_t{rows} * depth);
            auto const a = test.input("a", f16, {m, k}, tabulate(rows, depth, [&](int row, int at) {
                                          return inside(at) ? numbers[row * depth + at] : NAN;
                                      }));
            auto const b = test.input("b", f16, {n, k}, tabulate(rows, depth, [&](int row, int at) {
                                          return inside(at) ? numbers[row * depth + at] + 1 : NAN;
                                      }));
            auto const range =
                km::tiles(km::tiles(32, k), test.scalar("first", i32, first), test.scalar("end", i32, end));
            auto const sums = kernel.variable("sums", f32, {m, n});
            auto const by_row = kernel.variable("by_row", f32, {m});

            kernel.for_each_workgroup({m, n}, [&] {
                kernel.for_each(backwards ? km::backwards(range) : range, [&] {
                    kernel.assign(sums, sums + km::contract(f32, a, b, k));
                    kernel.assign(by_row, by_row + km::sum(km::cast(f32, kernel.index(k) + kernel.index(m)), k));
                    if (backwards) {
                        kernel.store(test.output("places", f32, {m, n, k}), km::cast(f32, kernel.index(k)));
                    }
                });
                kernel.store(test.output("out", f32, {m, n}), sums + by_row);
            });
            test.expect("out", tabulate(rows, rows, [&](int row, int column) {
                            return total(depth, [&](int at) {
                                return inside(at)
                                           ? numbers[row * depth + at] * (numbers[column * depth + at] + 1) + at + row
                                           : 0;
                            });
                        }));
            if (backwards) {
                test.expect("places",
                            tabulate(rows * rows, depth, [&](int, int at) { return inside(at) ? at : trial::poison; }));
            }
        }
    }
}

TEST_CASE("a loop that goes backwards starts at the last tile") {
    trial test;
    km::dynamic& kernel = test.kernel;
    auto const i = test.dim("i", 100);
    auto const one = test.dim("one", 1);
    auto const trips = kernel.variable("trips", u32, {});
    auto const out = test.output("out", u32, {one, i});
    kernel.for_each_workgroup({one}, [&] {
        kernel.for_each(km::backwards(km::tiles(16, i)),
                        [&] { kernel.store(out, trips), kernel.assign(trips, trips + 1); });
    });
    test.expect("out", tabulate(1, 100, [](int, int at) { return 6 - at / 16; }));
}

TEST_CASE("parts whose starts and lengths are read on the device are copied by a grid with an extent of its own") {
    std::vector<double> const starts{0, 40, 45, -3, 190, 100};
    std::vector<double> const lengths{33, 0, 50, 2, 50, -7};
    trial test;
    km::dynamic& kernel = test.kernel;
    auto const sequence = test.dim("sequence", std::ssize(starts));
    auto const token = test.dim("token", 200);
    auto const column = test.dim("column", 8);
    auto const place = km::dynamic::dim("place");
    auto const numbers = test.numbers(1600);
    auto const x = test.input("x", f32, {token, column}, numbers);
    auto const y = test.output("y", f32, {token, column});
    auto const own = [&](std::string const& name, std::vector<double> const& contents) {
        return km::gather(test.input(name, i32, {sequence}, contents), {sequence = kernel.tile_index(sequence)});
    };
    auto const places = km::part(place, own("starts", starts), own("lengths", lengths));
    kernel.for_each_workgroup({km::tiles(1, sequence), km::tiles(place, test.scalar("longest", i32, 45))}, [&] {
        kernel.scatter(y, km::gather(x, {token = places}) + km::cast(f32, kernel.index(place)), {token = places});
    });
    test.expect("y", tabulate(200, 8, [&](int row, int at) {
                    for (std::size_t which = 0; which < starts.size(); ++which) {
                        if (row >= starts[which] && row < starts[which] + std::min(lengths[which], 45.0)) {
                            return numbers[row * 8 + at] + row - starts[which];
                        }
                    }
                    return trial::poison;
                }));
    test.scalar("longest", i32, -1);
    for (km::device const& where : km::test::devices()) {
        CHECK_REFUSED(test.run(where, "y"), "the grid has an extent of -1 along \"place\"");
    }
}

TEST_CASE("the typed forms of ranges, parts, extents and rules give the same result") {
    static constexpr km::dim<"row"> row;
    static constexpr km::dim<"place"> place;
    static constexpr km::dim<"token"> token;
    static constexpr km::dim<"copy"> copy;
    static constexpr km::dim<"cell"> cell;
    static constexpr auto x = km::tensor<"x", km::f32>(token);
    static constexpr auto starts = km::tensor<"starts", km::i32>(row);
    static constexpr auto out = km::tensor<"out", km::f32>(row, cell);
    static constexpr auto length = km::scalar<"length", km::u32>();
    static constexpr auto top = km::variable<"top", km::f32>(row);
    static constexpr auto start = km::gather(starts, row = km::tile_index(row));
    static constexpr auto kernel = km::kernel<"greatest">(km::for_each_workgroup(km::tiles<1>(row), km::tiles(copy, 2))(
        top = -km::infinity,
        km::for_each(km::backwards(km::tiles<64>(place, 1, length)))(
            top = km::max(top, km::max(km::gather(x, token = km::part(place, start, length)), place)))
            .join(top = km::max(top, km::earlier(top))),
        km::scatter(out, top, cell = km::index(copy))));
    std::vector<float> numbers(2000);
    std::ranges::generate(numbers, [at = 0]() mutable { return static_cast<float>(-(at++ % 1000)); });
    for (km::device const& where : km::test::devices()) {
        for (int const split : {1, 3}) {
            auto const all = where.upload(numbers);
            auto const firsts = where.upload(std::vector{10, 1200});
            auto found = where.upload(std::vector(6, 7.0F));
            km::compile(kernel, where, km::schedule{}.split(split))(
                x = km::view(all, {2000}), starts = km::view(firsts, {2}), out = km::view(found, {2, 3}), length = 500);
            CHECK(where.download(found) == std::vector{-11.0F, -11.0F, 7.0F, -201.0F, -201.0F, 7.0F});
        }
    }
}

TEST_CASE("ranges and extents are refused where they have no meaning") {
    auto const refused = [](auto const& work, char const* text) {
        trial test;
        auto const i = test.dim("i", 8);
        auto const out = test.output("out", u32, {i});
        CHECK_REFUSED((work(test.kernel, i, out), km::generate(test.kernel, km::target::gfx942)), text);
    };
    auto const j = km::dynamic::dim("j");
    refused([](km::dynamic& kernel, auto const& i,
               auto const& out) { kernel.for_each_workgroup({km::tiles(i, 4)}, [&] { kernel.store(out, 1); }); },
            "so the grid cannot give it an extent");
    refused([](km::dynamic& kernel, auto const& i,
               auto const& out) { kernel.for_each_workgroup({km::tiles(i, 1, 4)}, [&] { kernel.store(out, 1); }); },
            "only a loop can go over the tiles of \"i\"");
    refused([&](km::dynamic& kernel, auto const& i,
                auto const&) { kernel.for_each_workgroup({km::tiles(j, kernel.extent(i) + 1)}, [] {}); },
            "it must be a scalar or a number");
    refused(
        [&](km::dynamic& kernel, auto const& i, auto const&) {
            kernel.for_each_workgroup({i}, [&] { kernel.for_each(km::tiles(j, kernel.index(i)), [] {}); });
        },
        "must be one integer for the whole workgroup");
    refused(
        [&](km::dynamic& kernel, auto const& i, auto const& out) {
            kernel.for_each_workgroup(
                {i}, [&] { kernel.for_each(km::tiles(j, 5), [] {}), kernel.for_each(j, [] {}), kernel.store(out, 1); });
        },
        "give each a range");
    refused(
        [&](km::dynamic& kernel, auto const& i, auto const& out) {
            kernel.for_each_workgroup({i}, [&] {
                kernel.for_each(km::tiles(j, 5), [&] { kernel.store(out, km::cast(out.type(), kernel.extent(j))); });
            });
        },
        "which has none");
}
