// Loops in which one product feeds another, whatever the count of trips. On sm_90 the last is deferred to the next
// trip, and on CDNA eight waves take turns.
#include "trial.hpp"

namespace km = kernelmill;
using enum km::element_type;
using km::test::tabulate;
using km::test::total;
using km::test::trial;

namespace {

enum class variant : std::uint8_t { plain, reads_sums_before, reads_sums_after, three_products, persistent };

constexpr int rows = 200;
constexpr int depth = 64;
constexpr int hidden = 320;

/// y = relu(x w) v, over a range of the hidden places. `seen` adds up y as it stands on each trip.
void check_chain(variant form, int first, int end, int staggered_stages = 0) {
    int const step = staggered_stages != 0 ? 32 : 64;
    trial test;
    km::dynamic& kernel = test.kernel;
    auto const m = test.dim("m", rows), k = test.dim("k", depth), h = test.dim("h", hidden), n = test.dim("n", depth);
    auto const xs = test.numbers(rows * depth, -1, 1), ws = test.numbers(hidden * depth, -1, 1),
               vs = test.numbers(hidden * depth, -1, 1);
    auto const x = test.input("x", f16, {m, k}, xs), w = test.input("w", f16, {h, k}, ws),
               v = test.input("v", f16, {h, n}, vs);
    auto const y = kernel.variable("sums", f32, {m, n}), seen = kernel.variable("seen", f32, {m});
    kernel.for_each_workgroup({km::tiles(staggered_stages != 0 ? 256 : 128, m)}, [&] {
        kernel.for_each(km::tiles(km::tiles(step, h), test.scalar("first", i32, first), test.scalar("end", i32, end)),
                        [&] {
                            if (form == variant::reads_sums_before) {
                                kernel.assign(seen, seen + km::sum(y, n));
                            }
                            auto active = km::relu(km::contract(f32, x, w, k));
                            if (form == variant::three_products) {
                                active = active - km::contract(f32, x, test.input("u", f16, {h, k}, vs), k);
                            }
                            kernel.assign(y, y + km::contract(f32, km::cast(f16, active), v, h));
                            if (form == variant::reads_sums_after) {
                                kernel.assign(seen, seen + km::sum(y, n));
                            }
                        });
        kernel.store(test.output("y", f32, {m, n}), y + seen);
    });

    auto const times_x = [&](std::vector<double> const& other, int row, int at) {
        return total(depth, [&](int i) { return xs[row * depth + i] * other[at * depth + i]; });
    };
    std::vector<double> sums(rows * depth);
    std::vector<double> watched(rows);
    for (int row = 0; row < rows; ++row) {
        for (int tile = first / step; tile * step < end && first < end; ++tile) {
            auto const watch = [&](variant when) {
                watched[row] += form == when ? total(depth, [&](int i) { return sums[row * depth + i]; }) : 0;
            };
            watch(variant::reads_sums_before);
            for (int at = std::max(first, tile * step); at < std::min(end, tile * step + step); ++at) {
                double const active =
                    std::max(0.0, times_x(ws, row, at)) - (form == variant::three_products ? times_x(vs, row, at) : 0);
                for (int i = 0; i < depth; ++i) {
                    sums[row * depth + i] += active * vs[at * depth + i];
                }
            }
            watch(variant::reads_sums_after);
        }
    }
    INFO("variant ", static_cast<int>(form), " from ", first, " to ", end);
    auto const expected = tabulate(rows, depth, [&](int row, int i) { return sums[row * depth + i] + watched[row]; });
    if (staggered_stages != 0) {
        km::schedule const eight = km::schedule{}.waves(m = 8).stages(staggered_stages);
        for (km::device const& where : km::test::devices()) {
            if (km::detail::describe(where.target()).overlaps_waves) {
                CHECK(test.run(where, "y", eight) == expected);
                CHECK(test.last_code.find("s_setprio 1") != std::string::npos);
            }
        }
        CHECK(test.text_for(km::target::gfx950, eight).find("v_mfma_f32_32x32x16_f16") != std::string::npos);
        return;
    }
    km::schedule const wanted = km::schedule{}.options({.most_workgroups = form == variant::persistent ? 1 : 0});
    test.expect("y", expected, wanted);
    bool const reads_sums = form == variant::reads_sums_before || form == variant::reads_sums_after;
    CHECK((test.text_for(km::target::sm_90, wanted).find("wait_group.sync.aligned 1") == std::string::npos) ==
          reads_sums);
}

} // namespace

TEST_CASE("a chain of products is right for no trip, one, two and many, whole or cut") {
    for (auto const& [first, end] : {std::pair{70, 70}, {0, 64}, {10, 100}, {64, 320}, {3, 317}}) {
        check_chain(variant::persistent, first, end);
    }
}

TEST_CASE("a product is deferred only past work that does not need its sums") {
    for (variant const form :
         {variant::plain, variant::reads_sums_before, variant::reads_sums_after, variant::three_products}) {
        check_chain(form, 5, 300);
    }
}

TEST_CASE("waves that take turns are right for no trip, a few and many, with two stages or three") {
    for (int const stages : {2, 3}) {
        for (auto const& [first, end] : {std::pair{70, 70}, {0, 32}, {0, 96}, {3, 317}, {0, 320}}) {
            check_chain(variant::plain, first, end, stages);
        }
    }
    for (variant const form : {variant::reads_sums_before, variant::reads_sums_after, variant::three_products}) {
        check_chain(form, 0, 288, 2);
    }
}
