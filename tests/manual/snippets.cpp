// Runs every C++ snippet of the manual, with the names that it takes for granted, and checks what it did.
#include <doctest/doctest.h>
#include <includes.inc>

#include <filesystem>
#include <fstream>
#include <iostream>

namespace km = kernelmill;

namespace readme {
#include <README-1.inc>
} // namespace readme

namespace {

constexpr km::dim<"m"> m;
constexpr km::dim<"n"> n;
constexpr km::dim<"k"> k;
constexpr auto x = km::tensor<"x", km::bf16>(m, k);
constexpr auto w = km::tensor<"w", km::bf16>(n, k);

/// Each sum of the product is 48.
struct operands {
    static constexpr int rows = 40, cols = 64, depth = 48;
    km::device device = km::open_device("emulator:gfx950");
    km::stream stream;
    km::buffer<km::bf16> X = device.upload(std::vector(rows * depth, km::bf16{0.5f}));
    km::buffer<km::bf16> W = device.upload(std::vector(cols * depth, km::bf16{2.0f}));

    template <class T>
    km::buffer<T> filled(std::size_t count, float value) const {
        return device.upload(std::vector(count, T{value}));
    }
    template <class T>
    bool holds(km::buffer<T> const& result, float value) const {
        return std::ranges::all_of(device.download(result), [&](T next) { return static_cast<float>(next) == value; });
    }
    void multiply(auto const& kernel, auto const&... more) const {
        km::compile(kernel, device)(x = km::view(X, {rows, depth}), w = km::view(W, {cols, depth}), more...);
    }
};

} // namespace

TEST_CASE("README") { CHECK(readme::main() == 0); }

TEST_CASE("tutorial") {
#include <tutorial-1.inc>
#include <tutorial-2.inc>
#include <tutorial-3.inc>
    CHECK(worst < 1e-5);
#include <tutorial-4.inc>
    CHECK(std::abs(device.download(Y).back() - (12 / (1 + std::exp(-12.0)) + values.back())) < 1e-4);
#include <tutorial-5.inc>
    CHECK(report.steps.at(0).timing.has_value());
#include <tutorial-6.inc>
    CHECK(found.milliseconds <= found.untuned_milliseconds);
#include <tutorial-7.inc>
    CHECK(small_is_faster);
}

TEST_CASE("devices") {
#include <devices-1.inc>
    CHECK(back == std::vector{1.0f, 2.0f});
    auto arena = device.allocate<float>(64);
    struct {
        void* only;
        void* take(std::size_t /*bytes*/) const { return only; }
        void give_back(void* /*first*/) { only = nullptr; }
    } pool{arena.data()};
#include <devices-2.inc>
    CHECK(device.allocate<float>(8).data() == arena.data());
    CHECK(pool.only == nullptr);
}

TEST_CASE_FIXTURE(operands, "language, typed") {
#include <language-1.inc>
    auto Y = filled<float>(rows * cols, 6);
    km::bf16 const* const pointer = W.data();
    int const stride = depth;
    {
#include <language-5.inc>
        CHECK(holds(Y, 99));
#include <language-6.inc>
        auto const prepared = run.statistics().kernels;
        auto Row = filled<float>(cols, 6);
        run(y = km::view(Row, {1, cols}), alpha = 2.0f, x = km::view(X, {1, depth}), w = km::view(W, {cols, depth}));
        CHECK(run.statistics().kernels == prepared);
        Y = filled<float>(rows * cols, 4);
#include <devices-3.inc>
        CHECK(holds(Y, 145));
    }
    {
#include <language-2.inc>
        CHECK(km::generate(km::kernel<"scaled">(km::store(y, sums)), km::target::gfx950).steps().size() == 1);
    }
#include <language-3.inc>
    auto halves = filled<km::f16>(8, 0);
    run(a = km::view(Y, {8}), b = km::view(halves, {8}));
    CHECK(holds(halves, 145));
}

TEST_CASE_FIXTURE(operands, "language, dynamic") {
    auto Y = filled<km::f16>(rows * cols, -1);
#include <language-4.inc>
    CHECK(holds(Y, 96));
}

TEST_CASE_FIXTURE(operands, "architecture, and passes") {
    constexpr auto y = km::tensor<"y", km::bf16>(m, n);
    constexpr auto bias = km::tensor<"bias", km::f32>(n);
#include <architecture-1.inc>
    constexpr auto original = linear;
#include <passes-1.inc>
    auto Y = filled<km::bf16>(rows * cols, -1);
    auto const Bias = filled<float>(cols, 1);
    multiply(kernel, y = km::view(Y, {rows, cols}), bias = km::view(Bias, {cols}));
    CHECK(holds(Y, 49));
}

TEST_CASE_FIXTURE(operands, "formats") {
#include <formats-1.inc>
    auto Y = filled<km::e2m1>(rows * cols, 0);
    auto Scales = device.allocate<km::e8m0>(rows * 2);
    multiply(layer, y = km::view(Y, {rows, cols}), y_scales = km::view(Scales, {rows, 2}));
    CHECK((holds(Y, 6) && holds(Scales, 8)));
    int const columns = 64;
    std::vector const floats(rows * columns, 3.0f);
#include <formats-2.inc>
    CHECK(first == 3);
}

TEST_CASE_FIXTURE(operands, "gemm") {
    {
        auto const a = filled<km::f16>(1024 * 256, 0.5f);
        auto const b = filled<km::f16>(512 * 256, 0.5f);
        auto const bias = filled<km::f16>(1024, 1);
        auto d = filled<km::f16>(1024 * 512, -1);
#include <gemm-1.inc>
        CHECK(holds(d, 65));
    }
    int const m = 48, n = 16, k = 128;
    std::vector const weights(m * k, 3.0f), inputs(n * k, 0.5f);
    auto d = filled<float>(m * n, -1);
#include <gemm-2.inc>
    CHECK(holds(d, 192));
}

TEST_CASE_FIXTURE(operands, "attention") {
    auto const Q = filled<km::bf16>(2 * 100 * 4 * 64, 0.5f);
    auto const K = filled<km::bf16>(2 * 100 * 2 * 64, 0);
    auto const V = filled<km::bf16>(2 * 100 * 2 * 64, 3);
    auto out = filled<km::bf16>(2 * 100 * 4 * 64, -1);
#include <attention-1.inc>
    CHECK(holds(out, 3));
    out = filled<km::bf16>(2 * 100 * 4 * 64, -1);
    auto const documents = device.upload(std::vector<std::int32_t>(100, 7));
#include <attention-2.inc>
    CHECK(holds(out, 3));
}

TEST_CASE_FIXTURE(operands, "weights") {
    // Each block has the scale 2, in f16, and 32 codes of 3.
    std::vector stored(std::size_t{64} * 3 * 34, std::byte{3});
    for (std::size_t at = 0; at < stored.size(); at += 34) {
        stored[at] = std::byte{0};
        stored[at + 1] = std::byte{0x40};
    }
    auto Y = filled<float>(20 * 64, -1);
#include <weights-1.inc>
    CHECK(holds(Y, 96 * 3));
#include <weights-2.inc>
    CHECK(holds(Y, 2 * 96 * 3));
}

TEST_CASE_FIXTURE(operands, "experts") {
    auto const W = filled<km::bf16>(3 * cols * depth, 2);
    auto Y = filled<float>(rows * cols, -1);
#include <experts-1.inc>
    CHECK(holds(Y, 48));
    auto const logits = filled<float>(rows * 3, 1);
    Y = filled<float>(rows * depth, -1);
#include <experts-2.inc>
    CHECK(holds(Y, 48 * 48 * 2 * cols));
}

TEST_CASE_FIXTURE(operands, "sampling") {
    std::vector<float> scores(4000);
    scores[5] = scores[1005] = scores[2005] = scores[3005] = 20;
    auto const logits = device.upload(scores);
    auto tokens = device.upload(std::vector<std::int32_t>(4, -1));
#include <sampling-1.inc>
    CHECK(holds(tokens, 5));
}

TEST_CASE_FIXTURE(operands, "scans") {
    constexpr auto a = km::tensor<"a", km::f32>(m, n);
    constexpr auto b = km::tensor<"b", km::f32>(m, n);
    constexpr auto h = km::tensor<"h", km::f32>(m, n);
#include <tiles-6.inc>
    auto const A = device.upload(std::vector{9.0F, 2.0F, 3.0F, 0.5F});
    auto const B = filled<float>(4, 1);
    auto H = filled<float>(4, -1);
    km::compile(recurrence, device)(a = km::view(A, {1, 4}), b = km::view(B, {1, 4}), h = km::view(H, {1, 4}));
    CHECK(device.download(H) == std::vector<float>{10, 6, 3, 1});
}

TEST_CASE_FIXTURE(operands, "tuning") {
    std::filesystem::remove_all("kernel-cache");
    std::filesystem::remove("kernelmill-tuning.txt");
    auto D = filled<float>(rows * cols, -1);
    km::gemm_problem const problem{.m = rows, .n = cols, .k = depth, .transpose_a = true};
    km::gemm_operands const operands{.a = X, .b = W, .d = D};
#include <tuning-2.inc>
    CHECK(std::filesystem::is_empty("kernel-cache"));
#include <tuning-1.inc>
    CHECK((holds(D, 48) && found.trials > 0));
    CHECK_FALSE(std::filesystem::is_empty("kernel-cache"));
}

TEST_CASE("steps") {
    constexpr km::dim<"query"> query;
    constexpr km::dim<"key"> key;
    constexpr km::dim<"depth"> depth;
    constexpr auto q = km::tensor<"q", km::bf16>(query, depth);
    constexpr auto k = km::tensor<"k", km::bf16>(key, depth);
    constexpr auto v = km::tensor<"v", km::bf16>(key, n);
    constexpr auto out = km::tensor<"out", km::f32>(query, n);
#include <steps-1.inc>
    CHECK(count == 3);
}

TEST_CASE_FIXTURE(operands, "tiles") {
    auto C = filled<float>(rows * cols, -1);
    {
        constexpr auto a = x;
        constexpr auto b = w;
        constexpr auto c = km::tensor<"c", km::f32>(m, n);
#include <tiles-1.inc>
        multiply(gemm, c = km::view(C, {rows, cols}));
        CHECK(holds(C, 48));
#include <tiles-3.inc>
        int lines = 0;
        device.on_print([&](std::string_view) { ++lines; });
        auto const Large = filled<km::bf16>(depth, 100);
        km::compile(watched, device)(a = km::view(Large, {1, depth}), b = km::view(Large, {1, depth}),
                                     c = km::view(C, {1, 1}));
        device.on_print({});
        CHECK(lines == (depth + 63) / 64);
        multiply(gemm, c = km::view(C, {rows, cols}));
    }
    {
        constexpr auto scores = km::tensor<"scores", km::f32>(m, n);
        constexpr auto by_row = km::tensor<"by_row", km::f32>(m);
#include <tiles-2.inc>
        // These columns count for nothing, so some rows are empty, and the others start with an empty tile.
        int const masked = 2;
        for (int row = 0; row < rows; ++row) {
            device.write(C, row * cols, std::vector(masked, -INFINITY));
        }
        for (km::schedule const& wanted : {km::schedule{}, km::schedule{}.tile(n = masked)}) {
            auto Sums = filled<float>(rows, -1);
            km::compile(running, device, wanted)(scores = km::view(C, {rows, cols}), by_row = km::view(Sums, {rows}));
            for (int counted = -masked; float const found : device.download(Sums)) {
                CHECK((++counted > 0 ? std::abs(found - 48 - std::log(counted)) < 1e-4 : found == -INFINITY));
            }
        }
    }
    {
        constexpr auto scores = km::tensor<"scores", km::f32>(m, n);
        constexpr auto by_row = km::tensor<"by_row", km::f32>(m);
#include <tiles-5.inc>
        auto Tops = filled<float>(rows, -1);
        km::compile(greatest, device, km::schedule{}.tile(n = 4).split(3))(scores = km::view(C, {rows, cols}),
                                                                           by_row = km::view(Tops, {rows}));
        CHECK(holds(Tops, 48));
    }
    using enum km::element_type;
    km::dynamic kernel("positive");
    auto const m = km::dynamic::dim("m"), n = km::dynamic::dim("n"), k = km::dynamic::dim("k");
    auto const a = -kernel.tensor("a", bf16, {m, k}), b = kernel.tensor("b", bf16, {n, k});
    auto const c = kernel.tensor("c", f32, {m, n});
#include <tiles-4.inc>
    km::compile(kernel, device)(
        {{"a", km::view(X, {rows, depth})}, {"b", km::view(W, {cols, depth})}, {"c", km::view(C, {rows, cols})}});
    CHECK(holds(C, 0));
}

TEST_CASE("explain") {
    constexpr auto x = km::tensor<"x", km::f32>(m, n);
    constexpr auto y = km::tensor<"y", km::f32>(m, n);
    constexpr auto softmax = km::kernel<"softmax">(km::store(y, km::exp(x) / km::sum(km::exp(x), n)));
    int const rows = 8, columns = 512;
    km::device const device = km::open_device("emulator:gfx950");
    auto X = device.allocate<float>(rows * columns), Y = device.allocate<float>(rows * columns);
#include <explain-1.inc>
    CHECK(explained.steps.at(0).occupancy.has_value());
}

TEST_CASE("emulator, and timing") {
    std::ifstream file(CODE_OBJECT, std::ios::binary);
    std::vector<char> const contents{std::istreambuf_iterator<char>(file), {}};
    auto const bytes = std::as_bytes(std::span(contents));
#include <emulator-1.inc>
    std::string const name = "reverse_safely";
    emulator::launch_shape const shape{.workgroup = {256, 1, 1}};
    auto const arguments = std::as_bytes(std::span(&address, 1));
#include <timing-1.inc>
    CHECK(timing.cycles > 0);
}
