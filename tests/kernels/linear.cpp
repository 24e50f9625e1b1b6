// Packed weights, and km::linear.
#include "devices.hpp"
#include "matrices.hpp"
#include "refused.hpp"
#include "weight_case.hpp"

#include <kernelmill/kernels.hpp>

#include <doctest/doctest.h>

namespace km = kernelmill;
using km::test::dense_array;
using enum km::element_type;
using km::test::weight_case;
using km::test::weight_form;

namespace {

/// A weight in 16 bits is rounded up to three times, and those errors are independent.
std::string difference(km::device const& device, weight_case const& weights, km::element_type type, int rows,
                       std::mt19937& random, double size = 1, km::schedule const& schedule = {}) {
    auto x = dense_array::random(device, type, {rows, weights.k}, random, -size, size);
    auto y = dense_array::poisoned(device, f32, {rows, weights.n});
    km::linear(device, {.x = x.view(), .w = km::pack_weights(device, weights.planes()), .y = y.view()},
               {.schedule = schedule});
    return km::test::product_of(x.values, weights.values(), rows, weights.n)
        .difference(y.read(), (type == bf16  ? 0x1p-5
                               : type == f16 ? 0x1p-8
                                             : 0x1p-16) /
                                  std::sqrt(weights.k));
}

} // namespace

TEST_CASE("each format's weights come out exactly, and packing adds at most a tenth") {
    std::mt19937 random(1);
    auto const devices = km::test::every_device();
    for (int form = 0; form < km::test::weight_forms && !devices.empty(); ++form) {
        km::device const& device = devices[form % devices.size()];
        CAPTURE(form);
        weight_case const weights(static_cast<weight_form>(form), 24, 256, random, 64);
        km::packed_weights const w = km::pack_weights(device, weights.planes());
        CHECK(10 * w.bytes() <= 11 * weights.stored_bytes());
        std::vector<double> ones(std::size_t{256} * 256);
        for (std::size_t at = 0; at < ones.size(); at += 257) {
            ones[at] = 1;
        }
        dense_array x(device, f32, {256, 256}, ones);
        auto y = dense_array::poisoned(device, f32, {24, 256});
        km::linear(device, {.x = x.view(), .w = w, .y = y.view({256, 24}, {1, 256})});
        std::vector<double> expected = weights.values();
        std::ranges::transform(expected, expected.begin(), [](double weight) { return static_cast<float>(weight); });
        CHECK(y.read() == expected);
    }
}

TEST_CASE("every format multiplies f16 and bf16, at random sizes") {
    auto const devices = km::test::every_device();
    for (int seed = 0; seed < (km::test::is_long_run() ? 660 : 22) && !devices.empty(); ++seed) {
        std::mt19937 random(seed);
        km::device const& device = devices[(seed + seed / 66) % devices.size()];
        auto const form = static_cast<weight_form>(seed % km::test::weight_forms);
        int const k = km::test::block_of(form) * static_cast<int>(1 + random() % (768 / km::test::block_of(form)));
        int const n = 8 * static_cast<int>(1 + random() % 24);
        int const rows = std::array{1, 7, 16, 33, 70, 140}.at(random() % 6);
        int const group = std::array{32, 64, 128, 96, -1}.at(random() % 5);
        km::element_type const type = seed / km::test::weight_forms % 2 == 0 ? bf16 : f16;
        INFO("seed ", seed, " on ", device.name(), ": ", rows, " x ", n, " x ", k, " in groups of ", group);
        CHECK(difference(device, weight_case(form, n, k, random, group), type, rows, random) == "");
    }
}

TEST_CASE("quantised tails: a k of 4864, an n of 40, one group, and GPTQ's zeros and order") {
    std::mt19937 random(2);
    for (km::device const& device : km::test::devices()) {
        INFO(device.name());
        CHECK(difference(device, weight_case(weight_form::gptq_permuted, 40, 4864, random), bf16, 3, random) == "");
        weight_case whole(weight_form::gptq, 40, 1000, random, -1);
        std::ranges::fill(whole.zeros, std::byte{0xff});
        CHECK(difference(device, whole, f16, 3, random) == "");
    }
}

TEST_CASE("halves do not overflow: large inputs, and scales that are 0, subnormal or huge") {
    std::mt19937 random(3);
    for (km::device const& device : km::test::devices()) {
        for (auto const& [scale, size] : {std::pair{0.5, 3e4}, {0.0, 1.0}, {0x1p-20, 1.0}, {6e4, 1.0}}) {
            INFO(device.name(), " with scales of ", scale);
            CHECK(difference(device, weight_case(weight_form::q4_0, 16, 128, random, 32, scale), f16, 2, random,
                             size) == "");
        }
        CHECK(difference(device, weight_case(weight_form::q4_k, 16, 256, random, 32, 0x1p-22), f16, 2, random) == "");
    }
}

TEST_CASE("a split sum of packed weights gives the same bits on every run, and the bias once") {
    std::mt19937 random(4);
    for (km::device const& device : km::test::devices()) {
        weight_case const weights(weight_form::awq, 64, 2048, random);
        km::packed_weights const w = km::pack_weights(device, weights.planes());
        auto x = dense_array::random(device, f16, {4, 2048}, random);
        auto bias = dense_array::random(device, bf16, {64}, random, 5, 9);
        std::vector<std::vector<double>> runs;
        for (int run = 0; run < 2; ++run) {
            auto y = dense_array::poisoned(device, f32, {4, 64});
            km::linear(device, {x.view(), w, y.view(), bias.view()}, {.schedule = km::schedule{}.split(4)});
            runs.push_back(y.read());
        }
        km::test::exact_sums expected = km::test::product_of(x.values, weights.values(), 4, 64);
        for (std::size_t at = 0; at < expected.values.size(); ++at) {
            expected.values[at] += bias.values[at % 64];
        }
        CHECK(expected.difference(runs[0], 0x1p-13) == "");
        CHECK(runs[0] == runs[1]);
    }
}

TEST_CASE("a format of one's own is right in f16 with no bound, and its decoder and order are checked") {
    for (km::device const& device : km::test::devices()) {
        auto const scale = std::bit_cast<std::array<std::byte, 4>>(1e5F);
        km::weight_planes own{
            1,
            32,
            {{"codes", i8, 1, std::vector(32, std::byte{1})}, {"scales", f32, 32, {scale.begin(), scale.end()}}},
            [](km::weight_values const& w) { return km::cast(w.type, w["codes"]); },
            "scales"};
        auto const times_ones = [&](km::element_type type) {
            dense_array x(device, type, {1, 32}, std::vector(32, 1.0));
            auto y = dense_array::poisoned(device, f32, {1, 1});
            km::linear(device, {x.view(), km::pack_weights(device, own), y.view()});
            return y.read().at(0);
        };
        CHECK(times_ones(f16) == 3.2e6);
        own.decode = [](km::weight_values const& w) { return km::cast(i32, w["codes"]); };
        CHECK_REFUSED(times_ones(bf16), "decoder returns i32");
        own.order.resize(32);
        CHECK_REFUSED(times_ones(bf16), "each of the 32 places once");
        CHECK_REFUSED(km::planes_of(km::nvfp4_weights{.weight_global_scale = 0}), "weight_global_scale is 0");
    }
}

TEST_CASE("weights of the wrong size, and groups that do not fit, are refused") {
    std::mt19937 random(5);
    weight_case w(weight_form::gptq, 16, 256, random);
    CHECK_REFUSED(km::planes_of(km::gguf_weights{km::gguf_type::q4_0, w.codes, 16, 256}),
                  "has 2048 bytes, but that shape needs 16 rows of 144");
    CHECK_REFUSED(km::planes_of(km::gguf_weights{km::gguf_type::q4_k, w.codes, 16, 128}),
                  "blocks of 256, so k cannot be 128");
    CHECK_REFUSED(km::planes_of(km::gguf_weights{km::gguf_type::q4_0, {}, -1, 32}), "n = -1");
    CHECK_REFUSED(km::planes_of(km::awq_weights{w.codes, w.zeros, w.scales, 16, 256, 64}),
                  "groups of 64, AWQ's qzeros has 16 bytes");
    CHECK_REFUSED(km::planes_of(km::awq_weights{w.codes, w.zeros, w.scales, 16, 256, 0}), "group size is 0");
    CHECK_REFUSED(km::planes_of(km::nvfp4_weights{w.codes, w.scales, 1, 16, 256}), "weight_scale has 64 bytes");
    std::ranges::fill(w.g_idx, 1);
    CHECK_REFUSED(w.planes(), "g_idx puts place 0 in group 1");
    for (km::device const& device : km::test::devices()) {
        km::packed_weights const packed =
            km::pack_weights(device, weight_case(weight_form::q4_0, 16, 64, random).planes());
        auto x = dense_array::random(device, f16, {2, 32}, random);
        auto y = dense_array::poisoned(device, f16, {2, 16});
        CHECK_REFUSED(km::linear(device, {x.view(), packed, y.view()}), "k = 64, but x has 32 columns");
        CHECK_REFUSED(km::linear(device, {.x = x.view(), .y = y.view()}), "hold nothing");
        CHECK_REFUSED(km::linear(device, {.w = packed, .y = y.view()}), "needs x: (row, k)");
        CHECK(std::isnan(y.read()[0]));
    }
}
