// Kernels that clang compiled give right results, with no finding and no warning.
#include "compiled.hpp"
#include "devices.hpp"
#include "products.hpp"

#include <kernelmill/numeric/narrow_float.hpp>

#include <algorithm>
#include <bit>
#include <numbers>

namespace {

using harness::compiled;
using harness::line;
using harness::with_each_compiled;
using std::uint32_t;

template <class T>
std::vector<T> random_bits(std::size_t count) {
    std::mt19937 random(count);
    std::vector<T> values(count);
    std::ranges::generate(values, [&] { return static_cast<T>(random()); });
    return values;
}

/// An OCP 8-bit float, for zero and the normal values that it holds exactly.
template <unsigned FractionBits>
struct byte_float {
    std::uint8_t bits = 0;

    byte_float() = default;
    explicit byte_float(float value)
        : bits((value < 0 ? 0x80 : 0) | std::bit_cast<uint32_t>(std::abs(value) * rebias) >> (23 - FractionBits)) {}
    explicit operator float() const {
        return std::bit_cast<float>((bits & 0x7fU) << (23 - FractionBits)) / (bits >= 0x80 ? -rebias : rebias);
    }

    static constexpr float rebias = FractionBits == 3 ? 0x1p-120F : 0x1p-112F;
};

template <class Input, class Output>
void check_gemm(compiled& gpu, std::string const& kernel, uint32_t tile) {
    INFO(kernel);
    harness::product<Input> const problem(64, 96, 128);
    auto const d = gpu.poisoned<Output>(64 * 96);
    gpu.run(kernel, {{96 / tile, 64 / tile, 1}, {gpu.lanes(), 1, 1}}, gpu.upload(problem.a), gpu.upload(problem.b), d,
            96U, 128U);
    problem.check(gpu.download<Output>(d, 64 * 96));
}

} // namespace

TEST_CASE("kernels compiled by clang" * doctest::skip(!harness::without_clang)) {
    kernelmill::test::skip("clang-22 was not found");
}

TEST_SUITE_BEGIN("clang" * doctest::skip(harness::without_clang));

TEST_CASE("saxpy with a ragged end") {
    with_each_compiled([](compiled& gpu) {
        auto const x = harness::random_halves<float>(1000, 1);
        auto y = harness::random_halves<float>(1000, 2);
        auto const address = gpu.upload(y);
        gpu.run("saxpy", line(11, 96), 3.0F, gpu.upload(x), address, 1000U);
        std::ranges::transform(x, y, y.begin(), [](float left, float right) { return 3 * left + right; });
        CHECK(gpu.download<float>(address, 1000) == y);
    });
}

TEST_CASE("work-item ids, hidden arguments and the dispatch packet in three dimensions") {
    with_each_compiled([](compiled& gpu) {
        std::vector<uint32_t> expected;
        for (uint32_t at = 0; at < 10 * 9 * 28; ++at) {
            expected.insert(expected.end(), {at % 10 | at / 10 % 9 << 8U | at / 90 << 16U, 28});
        }
        auto const out = gpu.poisoned<uint32_t>(expected.size());
        gpu.run("coordinates", {{2, 3, 4}, {5, 3, 7}}, out);
        CHECK(gpu.download<uint32_t>(out, expected.size()) == expected);
    });
}

TEST_CASE("a transpose through LDS, two bytes at a time") {
    with_each_compiled([](compiled& gpu) {
        auto const in = random_bits<std::uint16_t>(37 * 37);
        auto expected = in;
        for (std::size_t at = 0; at < in.size(); ++at) {
            expected[at] = in[at % 37 * 37 + at / 37];
        }
        auto const out = gpu.poisoned<std::uint16_t>(in.size());
        gpu.run("transpose", {{3, 3, 1}, {16, 16, 1}}, gpu.upload(in), out, 37U);
        CHECK(gpu.download<std::uint16_t>(out, in.size()) == expected);
    });
}

TEST_CASE("a tree sum in dynamic LDS") {
    with_each_compiled([](compiled& gpu) {
        auto const in = random_bits<uint32_t>(4 * 1024);
        auto const total = gpu.memory.allocate(8);
        gpu.run("tree_sum", {{4, 1, 1}, {1024, 1, 1}, 8 * 1024}, gpu.upload(in), total);
        CHECK(gpu.download<std::uint64_t>(total, 1)[0] == std::accumulate(in.begin(), in.end(), std::uint64_t{0}));
    });
}

TEST_CASE("a histogram by atomics in LDS and global memory") {
    with_each_compiled([](compiled& gpu) {
        auto const in = random_bits<std::uint8_t>(8 * 256);
        std::vector<uint32_t> expected(256);
        for (std::uint8_t const value : in) {
            ++expected[value];
        }
        auto const bins = gpu.memory.allocate(4 * 256);
        gpu.run("histogram", line(8, 256), gpu.upload(in), bins);
        CHECK(gpu.download<uint32_t>(bins, 256) == expected);
    });
}

TEST_CASE("a bitonic sort") {
    with_each_compiled([](compiled& gpu) {
        auto values = random_bits<int>(256);
        auto const address = gpu.upload(values);
        gpu.run("bitonic_sort", line(1, 256), address);
        std::ranges::sort(values);
        CHECK(gpu.download<int>(address, 256) == values);
    });
}

TEST_CASE("atomics from workgroups on several threads") {
    with_each_compiled([](compiled& gpu) {
        auto in = random_bits<int>(4 * 96);
        std::vector<int> expected(6);
        for (int const value : in) {
            expected = {std::min(expected[0], value),
                        static_cast<int>(std::max<uint32_t>(expected[1], value)),
                        expected[2] ^ value,
                        std::bit_cast<int>(std::bit_cast<float>(expected[3]) + static_cast<float>(value & 7)),
                        expected[4] + (value & 3),
                        expected[5] + 1};
        }
        auto const out = gpu.memory.allocate(4 * (6 + in.size()));
        gpu.run("atomics", line(4, 96), gpu.upload(in), out);
        CHECK(gpu.download<int>(out, 6) == expected);
        CHECK(std::ranges::is_permutation(gpu.download<int>(out + 24, in.size()), in));
    });
}

TEST_CASE("a prefix sum by DPP, and compaction by ballot") {
    with_each_compiled([](compiled& gpu) {
        auto values = random_bits<uint32_t>(gpu.lanes());
        auto const address = gpu.upload(values);
        auto odd = values;
        std::erase_if(odd, [](uint32_t value) { return value % 2 == 0; });
        auto const out = gpu.poisoned<uint32_t>(odd.size());
        gpu.run("compact", line(1, gpu.lanes()), address, out);
        CHECK(gpu.download<uint32_t>(out, odd.size()) == odd);
        gpu.run("prefix_sum", line(1, gpu.lanes()), address);
        std::partial_sum(values.begin(), values.end(), values.begin());
        CHECK(gpu.download<uint32_t>(address, gpu.lanes()) == values);
    });
}

TEST_CASE("softmax by lane permutes, and other transcendental functions") {
    with_each_compiled([](compiled& gpu) {
        auto in = harness::random_halves<float>(gpu.lanes(), 3);
        std::ranges::transform(in, in.begin(), [](float value) { return value * 0.9F; });
        auto const weights = gpu.poisoned<float>(gpu.lanes());
        auto const others = gpu.poisoned<float>(4 * gpu.lanes());
        gpu.run("softmax", line(1, gpu.lanes()), gpu.upload(in), weights);
        gpu.run("transcendentals", line(1, gpu.lanes()), gpu.upload(in), others);
        double const total =
            std::accumulate(in.begin(), in.end(), 0.0, [](double sum, double value) { return sum + std::exp(value); });
        for (std::size_t at = 0; at < gpu.lanes(); ++at) {
            double const value = in[at];
            double const angle = 2 * std::numbers::pi * value;
            double const expected[] = {std::log(value + 3), std::sin(angle), std::cos(angle), 1 / std::sqrt(value + 3)};
            CHECK(gpu.download<float>(weights + 4 * at, 1)[0] * total == doctest::Approx(std::exp(value)));
            CHECK(std::ranges::equal(gpu.download<float>(others + 16 * at, 4), expected,
                                     [](double found, double exact) { return found == doctest::Approx(exact); }));
        }
    });
}

TEST_CASE("rounding to bf16 and f16") {
    with_each_compiled([](compiled& gpu) {
        std::vector<float> in;
        std::vector<std::uint16_t> brains;
        std::vector<std::uint16_t> halves;
        for (uint32_t const bits : random_bits<uint32_t>(2048)) {
            // Near f16's range, and with few low bits, so that there are ties.
            in.push_back(std::bit_cast<float>((bits & 0x9fff9001U) + 0x30000000U));
            brains.push_back(kernelmill::bf16{in.back()}.bits());
            halves.push_back(kernelmill::f16{in.back()}.bits());
        }
        auto const out = gpu.poisoned<std::uint16_t>(4096);
        gpu.run("narrow", line(4, 256), gpu.upload(in), out, out + 4096);
        CHECK(gpu.download<std::uint16_t>(out, 2048) == brains);
        CHECK(gpu.download<std::uint16_t>(out + 4096, 2048) == halves);
    });
}

TEST_CASE("dot products of bytes") {
    with_each_compiled([](compiled& gpu) {
        auto const in = random_bits<std::int8_t>(8 * 64);
        std::vector<int> expected;
        for (auto first = in.begin(); first != in.end(); first += 8) {
            expected.push_back(std::inner_product(first, first + 4, first + 4, 5));
        }
        auto const out = gpu.poisoned<int>(64);
        gpu.run("dots", line(1, 64), gpu.upload(in), out);
        CHECK(gpu.download<int>(out, 64) == expected);
    });
}

TEST_CASE("recursion, indirect calls and constant tables") {
    with_each_compiled([](compiled& gpu) {
        auto const out = gpu.poisoned<uint32_t>(10);
        gpu.run("calls", line(1, 10), out);
        CHECK(gpu.download<uint32_t>(out, 10) == std::vector<uint32_t>{1, 9, 5, 49, 89, 4, 2, 25, 13, 121});
    });
}

TEST_CASE("instructions give what LLVM's constant folder gives") {
    with_each_compiled([](compiled& gpu) {
        constexpr std::size_t pairs = 36;
        auto const out = gpu.poisoned<double>(2 * pairs);
        gpu.run("folded", line(1, 1), out);
        auto const values = gpu.download<double>(out, 2 * pairs);
        for (std::size_t at = 0; at < pairs; ++at) {
            INFO(at);
            CHECK(values[2 * at + 1] == values[2 * at]);
        }
    });
}

TEST_CASE("flat pointers to LDS, scratch and global memory") {
    with_each_compiled([](compiled& gpu) {
        std::vector<uint32_t> expected(64);
        std::iota(expected.begin(), expected.end(), 3007);
        auto const values = gpu.upload(std::vector<uint32_t>(64, 7));
        gpu.run("flat_pointers", line(1, 64), values);
        CHECK(gpu.download<uint32_t>(values, 64) == expected);
    });
}

TEST_CASE("buffers check each dword's range") {
    with_each_compiled([](compiled& gpu) {
        auto expected = random_bits<uint32_t>(101);
        auto const out = gpu.poisoned<uint32_t>(150);
        gpu.run("buffer_copy", line(1, 64), gpu.upload(expected), out, 101U, 150U);
        expected.resize(150);
        std::ranges::transform(expected, expected.begin(), [](uint32_t value) { return value + 1; });
        CHECK(gpu.download<uint32_t>(out, 150) == expected);
    });
}

TEST_CASE("loads straight to LDS") {
    with_each_compiled([](compiled& gpu) {
        if (gpu.lanes() == 32 && gpu.object.processor() != "gfx1250") {
            return; // RDNA has none
        }
        auto values = random_bits<uint32_t>(128);
        auto const address = gpu.upload(values);
        gpu.run("reverse_through_lds", line(1, 128), address);
        std::ranges::reverse(values);
        CHECK(gpu.download<uint32_t>(address, 128) == values);
    });
}

TEST_CASE("GEMMs on the matrix instructions of each type") {
    with_each_compiled([](compiled& gpu) {
        check_gemm<kernelmill::f16, float>(gpu, "gemm_f16", 16);
        std::string_view const processor = gpu.object.processor();
        uint32_t const widest = gpu.lanes() / 2;
        check_gemm<kernelmill::bf16, float>(gpu, "gemm_bf16", widest);
        check_gemm<std::int8_t, int>(gpu, "gemm_i8", 16);
        if (processor.starts_with("gfx11")) {
            check_gemm<kernelmill::f16, kernelmill::f16>(gpu, "gemm_into_f16", 16);
            return;
        }
        if (processor != "gfx1201") {
            check_gemm<float, float>(gpu, "gemm_f32", widest);
        }
        if (processor.starts_with("gfx12")) {
            check_gemm<byte_float<3>, float>(gpu, "gemm_fp8", 16);
            check_gemm<byte_float<2>, float>(gpu, "gemm_bf8", 16);
        } else {
            check_gemm<double, double>(gpu, "gemm_f64", 16);
        }
    });
}

TEST_SUITE_END();
