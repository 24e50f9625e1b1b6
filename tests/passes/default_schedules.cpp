// What is chosen when a schedule is silent, and what is said when it is impossible.
#include "refused.hpp"

#include <kernelmill/generate/call.hpp>

#include <algorithm>
#include <random>
#include <vector>

namespace km = kernelmill;
using namespace km::detail;
using km::element_type;

namespace {

enum dimension : int { m, n, k };

kernel_outline products(element_type type, int count) {
    kernel_outline outline{.dimensions = {"m", "n", "k"}, .output = {m, n}};
    for (int product = 0; product < count; ++product) {
        outline.operands.push_back({type, only(m) | only(k), k});
        outline.operands.push_back({type, only(n) | only(k), k});
        outline.products.push_back({2 * product, 2 * product + 1});
    }
    return outline;
}

km::schedule tile(int rows, int columns, int depth) {
    using given = km::dimension_value;
    return km::schedule{}.tile(given{"m", rows}, given{"n", columns}, given{"k", depth});
}

} // namespace

TEST_CASE("the default schedule fits for every type and count of contractions") {
    for (target_info const& gpu : all_targets) {
        for (element_type const type : {element_type::f16, element_type::f32}) {
            for (int count = 1; count <= static_cast<int>(most_contractions); ++count) {
                CAPTURE(fmt::format("{} {} {}", gpu.name, name_of(type), count));
                CHECK_FALSE(choose_tiling(products(type, count), gpu, {}).refused);
            }
        }
    }
}

TEST_CASE("a schedule that gives only some of its tiles and waves is completed or refused") {
    using given = km::dimension_value;
    std::minstd_rand random(1); // NOLINT(bugprone-random-generator-seed): a failure must repeat
    auto const below = [&](unsigned end) { return static_cast<int>(random() % end); };
    int completed = 0;
    int const cases = 6000;
    for (int turn = 0; turn < cases; ++turn) {
        target_info const& gpu =
            turn % 2 == 0 ? describe(km::target::sm_90) : all_targets.at(random() % all_targets.size());
        km::schedule wanted = km::schedule{}.options({.tf32 = random() % 2 == 0});
        for (char const* name : {"m", "n", "k"}) {
            wanted = random() % 3 != 0 ? wanted : wanted.tile(given{name, (1 + below(3)) << below(9)});
            wanted = random() % 6 != 0 ? wanted : wanted.waves(given{name, 1 + below(8)});
        }
        auto const type =
            std::array{element_type::f16, element_type::i8, element_type::f32, element_type::f64}.at(random() % 4);
        extents_by_dimension const extents{1 << random() % 14, 1 << random() % 14, 1 << random() % 14};
        tiling_choice const choice = choose_tiling(products(type, 1 + turn % 3), gpu, wanted, &extents);
        completed += choice.refused ? 0 : 1;
        CHECK((choice.refused || wanted.tile_of("m") == 0 || wanted.tile_of("m") == choice.tiling.tile.at(m)));
    }
    CHECK(completed > cases / 4);
}

TEST_CASE("a sweep of m from 1 to 8192 needs at most 16 kernels, however the matrices lie") {
    for (target_info const& gpu : all_targets) {
        for (int const transposed : {0, 1, 2, 3}) {
            auto const axes = [&](int bit, int other) {
                return (transposed & bit) != 0 ? bounded_vector<int, most_axes>{other, m}
                                               : bounded_vector<int, most_axes>{m, other};
            };
            definition source{.dimensions = {"m", "n", "k"}};
            source.tensors = {{"a", element_type::f16, axes(1, k)},
                              {"b", element_type::f16, {n, k}},
                              {"d", element_type::f32, axes(2, n)}};
            kernel_outline outline = products(element_type::f16, 1);
            outline.output = source.tensors.back().dimensions;
            std::vector<code_key> keys;
            for (extents_by_dimension extents{1, 4096, 4096}; extents[m] <= 8192; ++extents[m]) {
                std::vector<tensor_argument> views;
                for (tensor_declaration const& tensor : source.tensors) {
                    std::int64_t const row = extents.at(tensor.dimensions[1]);
                    views.push_back({4096, {extents.at(tensor.dimensions[0]), row}, {row, 1}});
                }
                if (code_key const key = choose_code(source, outline, gpu, {}, {views}, extents);
                    std::ranges::count(keys, key) == 0) {
                    keys.push_back(key);
                }
            }
            CAPTURE(fmt::format("{} {}", gpu.name, transposed));
            CHECK(keys.size() <= 16);
            CHECK(keys.size() > 1);
        }
    }
}

TEST_CASE("an impossible schedule is refused with its values and a choice that fits") {
    kernel_outline const gemm = products(element_type::f16, 1);
    CHECK_REFUSED(choose_code({}, gemm, km::target::gfx942, tile(256, 256, 64).stages(2)),
                  "needs 131072 bytes of LDS, but the limit on gfx942 is 65536; tile(m = 256, n = 256, k = 64), "
                  "waves(m = 2, n = 2), stages(1) fits");
    CHECK_REFUSED(choose_code({}, gemm, km::target::gfx950, tile(100, 128, 64)),
                  "the tile along \"m\" is 100, but the waves and the matrix instruction of gfx950 need a multiple of "
                  "16, such as 96");
    CHECK_REFUSED(choose_code({}, gemm, km::target::sm_90, tile(256, 256, 64)),
                  "registers in each work-item, but the limit on sm_90");
    CHECK_REFUSED(choose_code({}, gemm, km::target::sm_90, tile(0, 64, 64)),
                  "the tile along \"m\" is 0; it must be from 1 to 65536");
    CHECK_REFUSED(choose_code({}, gemm, km::target::gfx942, tile(65536, 65536, 65536)), "bytes of LDS");
    CHECK_REFUSED(choose_code({}, gemm, km::target::gfx942, km::schedule{}.stages(9)),
                  "9 stages; it must have from 1 to 8");
    CHECK_REFUSED(choose_code({}, gemm, km::target::gfx942, km::schedule{}.waves(km::dimension_value{"x", 2})),
                  "names the dimension \"x\", but the kernel has only \"m\", \"n\", \"k\"");
}
