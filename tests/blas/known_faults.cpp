// Inputs on which other GEMM generators have gone wrong, mostly in silence. All padding is NaN, and D's is checked.
#include "check.hpp"
#include "scratch.hpp"

#include <kernelmill/blas/tuner.hpp>

#include <cmath>
#include <latch>
#include <thread>

#ifdef KERNELMILL_HAS_LLVM
#include <kernelmill/runtime/emulated/driver.hpp>
#endif

namespace km = kernelmill;
using km::client::operand_a;
using km::client::operand_b;
using km::client::operand_bias;
using km::client::operand_c;
using km::client::trial;
using km::test::check_gemm;
using km::test::check_on;
using km::test::devices;
using km::test::fill;
using km::test::is_everywhere;
using km::test::transposes_of;
using enum km::element_type;

TEST_CASE("offsets past 2 and 4 GiB") {
    using problem = km::gemm_problem;
    for (auto const& [tight, far] :
         {std::pair{problem{.m = 257, .n = 3, .k = 64, .a_type = bf16, .beta = 1}, (1LL << 29U) + 8},
          std::pair{problem{.m = 16, .n = 2, .k = 128, .a_type = f32, .beta = 1}, 1LL << 30U}}) {
        for (auto const member : {&problem::lda, &problem::ldb, &problem::ldc, &problem::ldd, &problem::stride_a,
                                  &problem::stride_b, &problem::stride_c, &problem::stride_d}) {
            for (km::device const& device : devices()) {
                problem spread = tight;
                spread.*member = far;
                spread.batch = spread.stride_a || spread.stride_b || spread.stride_c || spread.stride_d ? 3 : 1;
                // A has k columns, and a real GPU has to hold the gaps between them.
                spread.k = spread.lda && !device.is_emulated() ? 3 : spread.k;
                trial data(spread);
                check_on(device, data);
            }
        }
    }
}

TEST_CASE("masked lanes store nothing, near D or 4 GiB on") {
    constexpr std::size_t margin = 1U << 16U;
    constexpr std::size_t side = 17;
    constexpr std::size_t d_bytes = side * side * 2;
    std::vector const markers(2 * margin, std::byte{0x5a});
    for (km::device const& device : devices()) {
        trial data({.m = side, .n = side, .k = 64, .a_type = bf16});
        auto memory = device.allocate<std::byte>((1ULL << 32U) + 2 * margin);
        // D starts at `margin`, so these surround D, D + 2^31 and D + 0xfffff000.
        std::array<std::size_t, 3> const places{0, 1ULL << 31U, 0xfffff000};
        for (std::size_t const place : places) {
            device.write(memory, place, markers);
        }
        km::gemm_operands operands = data.upload(device);
        km::gemm(device, data.problem(), operands);
        operands.d = memory.data() + margin;
        km::gemm(device, data.problem(), operands);

        km::client::host_matrix const result = data.result();
        CHECK(verify(data, result).complaint == "");
        CHECK(std::ranges::equal(device.read(memory, margin, d_bytes), result.bytes()));
        device.write(memory, margin, std::span(markers).first(d_bytes));
        for (std::size_t const place : places) {
            CHECK(std::ranges::equal(device.read(memory, place, markers.size()), markers));
        }
    }
}

TEST_CASE("nothing is read past an operand that ends where its allocation ends") {
    for (int const k : {1, 24, 64, 72}) {
        check_gemm({.m = 16, .n = 8, .k = k, .transpose_b = true, .a_type = bf16});
        check_gemm({.m = 16, .n = 7, .k = k, .transpose_b = true, .a_type = bf16, .ldb = 8});
    }
}

TEST_CASE("more than 65536 tiles along n") {
    for (km::device const& device : devices()) {
        bool const hopper = device.target() == km::target::sm_90;
        trial data({.m = 8, .n = 65536 * 16 + 1, .k = 8, .a_type = f16});
        check_on(device, data, hopper ? "tile=64x16x16,waves=1x1" : "tile=16x16x32,waves=1x1,stages=1");
    }
}

TEST_CASE("every k up to three tiles, and past the ring") {
    for (km::device const& device : devices()) {
        for (int k = 1; k <= 3 * 32 + 32; k += k < 3 * 32 ? 1 : 32) {
            for (km::gemm_problem problem : transposes_of({.m = 16, .n = 8, .k = k, .a_type = bf16})) {
                // Aligned columns, so that wide loads meet the NaN after a short one.
                problem.lda = problem.ldb = 136;
                trial data(problem);
                check_on(device, data, "tile=64x64x32,stages=3");
            }
        }
    }
    check_gemm({.m = 64, .n = 64, .k = 2 * 64 + 32, .transpose_a = true, .a_type = f16}, {}, "tile=64x64x64,stages=2");
}

TEST_CASE("strides are not taken from shapes") {
    check_gemm({.m = 16, .n = 16, .k = 32, .batch = 2, .a_type = f16, .ldd = 24}, {.padded_end = true});
}

TEST_CASE("bases 2 bytes off, with odd leading dimensions") {
    for (km::gemm_problem const& problem : transposes_of(
             {.m = 33, .n = 35, .k = 37, .a_type = bf16, .lda = 39, .ldb = 41, .ldc = 35, .ldd = 37, .beta = 1})) {
        check_gemm(problem, {.bias = true, .misalignment = 1});
    }
}

TEST_CASE("beta = 0 does not read C") {
    for (km::device const& device : devices()) {
        for (bool const in_place : {false, true}) {
            trial data({.m = 17, .n = 17, .k = 32, .a_type = f16}, {.in_place = in_place});
            fill(data, operand_c, NAN);
            check_on(device, data);
        }
    }
}

TEST_CASE("alpha = 0 does not read A or B") {
    for (km::device const& device : devices()) {
        trial data({.m = 17, .n = 17, .k = 32, .a_type = f16, .alpha = 0, .beta = 1});
        fill(data, operand_a, NAN);
        CHECK(std::ranges::equal(check_on(device, data).bytes(), data.host(operand_c).bytes()));

        km::gemm_operands operands = data.upload(device);
        operands.a = operands.b = nullptr;
        km::gemm(device, data.problem(), operands);
        CHECK(std::ranges::equal(data.result().bytes(), data.host(operand_c).bytes()));
    }
}

TEST_CASE("k = 0 gives beta C, whatever alpha is") {
    for (km::device const& device : devices()) {
        for (float const alpha : {1.0F, INFINITY}) {
            trial data({.m = 16, .n = 16, .k = 0, .a_type = f16, .alpha = alpha, .beta = 2});
            CHECK(is_everywhere(check_on(device, data), [&](std::int64_t row, std::int64_t column) {
                return 2 * data.host(operand_c).get(row, column, 0);
            }));
        }
    }
}

TEST_CASE("an empty output is no error, and needs no code") {
    for (km::device const& device : km::test::fresh_devices()) {
        for (auto const& [m, n, batch] : {std::array{0, 8, 1}, std::array{8, 0, 1}, std::array{8, 8, 0}}) {
            trial data({.m = m, .n = n, .k = 8, .batch = batch, .a_type = f16, .beta = 1});
            check_on(device, data);
            CHECK(km::detail::gemm_statistics(device, data.problem(), data.upload(device), {}).kernels == 0);
        }
    }
}

TEST_CASE("LDS is not refilled under a pending read") {
    km::gemm_problem const problem{.m = 256, .n = 256, .k = 1024, .transpose_a = true, .a_type = f16};
    for (km::device const& device : devices()) {
        trial data(problem);
        check_on(device, data);
#ifdef KERNELMILL_HAS_LLVM
        // The emulator reports a race whichever wave is late; other seeds also run the waves in other orders.
        // RDNA3's operands take twice the registers.
        char const* const largest =
            device.name().find("gfx11") != std::string::npos ? "tile=256x128x32,stages=2" : "tile=256x256x32,stages=2";
        for (std::uint64_t seed = 1; seed < 3 && device.is_emulated(); ++seed) {
            check_on(km::device(km::detail::open_emulator(device.target(), {.seed = seed})), data,
                     seed == 1 ? "tile=128x128x64" : largest);
        }
#endif
    }
}

TEST_CASE("a matrix result is not read too early") {
    for (km::element_type const out : {bf16, f32}) {
        check_gemm({.m = 16, .n = 16, .k = 32, .transpose_a = true, .a_type = bf16, .d_type = out});
    }
}

TEST_CASE("k = 48, which two shapes of matrix instruction could share") {
    for (km::device const& device : devices()) {
        trial data({.m = 64, .n = 64, .k = 48, .transpose_a = true, .a_type = f16});
        check_on(device, data);
        check_on(device, data, "tile=64x64x32");
        // Its only instruction for f16 has a k of 32.
        if (device.target() != km::target::gfx1250) {
            check_on(device, data, "tile=64x64x16");
            check_on(device, data, "tile=64x64x48");
        }
    }
}

TEST_CASE("the epilogue is applied once") {
    for (km::device const& device : devices()) {
        trial data({.m = 70, .n = 70, .k = 520, .a_type = bf16}, {.bias = true});
        fill(data, operand_a, 0);
        fill(data, operand_bias, 1);
        CHECK(is_everywhere(check_on(device, data), [](std::int64_t, std::int64_t) { return 1; }));
    }
}

TEST_CASE("results are rounded, not truncated, and NaN stays NaN") {
    // The last NaN has its payload in the half that bf16 drops.
    std::vector<float> const inputs{1 + 3 * 0x1p-9F,
                                    1 + 0x1p-8F,
                                    1 + 3 * 0x1p-8F,
                                    INFINITY,
                                    -INFINITY,
                                    NAN,
                                    std::bit_cast<float>(0x7fffffffU),
                                    std::bit_cast<float>(0x7f800001U)};
    for (km::device const& device : devices()) {
        auto const c = device.upload(inputs);
        auto d = device.upload(std::vector(inputs.size(), km::bf16{0}));
        km::gemm(device, {.m = 8, .n = 1, .k = 0, .beta = 1}, {.c = c, .d = d});
        std::vector<km::bf16> const result = device.download(d);
        CHECK(std::vector<float>(result.begin(), result.begin() + 5) ==
              std::vector<float>{1 + 0x1p-7F, 1, 1 + 0x1p-6F, INFINITY, -INFINITY});
        CHECK(std::all_of(result.begin() + 5, result.end(), [](float value) { return std::isnan(value); }));
    }
}

TEST_CASE("subnormal inputs count, unless gfx90a is asked to flush them") {
    for (km::device const& device : km::test::every_device()) {
        trial data({.m = 16, .n = 16, .k = 1, .a_type = f16});
        fill(data, operand_a, 0x1p-20);
        fill(data, operand_b, 0x1p10);
        CHECK(is_everywhere(check_on(device, data), [](std::int64_t, std::int64_t) { return 0x1p-10; }));

        bool const flushes = device.target() == km::target::gfx90a;
        auto const asked = check_on(device, data, "flush_subnormals=on");
        CHECK(is_everywhere(asked, [&](std::int64_t, std::int64_t) { return flushes ? 0 : 0x1p-10; }));
        CHECK(verify(data, asked).complaint.empty() == !flushes);
    }
}

TEST_CASE("a tuned schedule does not flush the subnormals of a call that gives no schedule") {
    if (km::test::names_devices() || km::test::devices().empty()) {
        km::test::skip("it runs on the emulator's gfx90a");
        return;
    }
    km::device const device = km::open_device("emulator:gfx90a");
    km::test::scratch const folder;
    folder.write("tuning.txt", "kernelmill-tuning 1\n" + device.description() +
                                   " | 16x16x16 NN a=f16 b=f16 d=f16 | tile=48x16x16,flush_subnormals=on\n");
    km::use_tuning_file(device, folder.path("tuning.txt"));
    trial data({.m = 16, .n = 16, .k = 16, .a_type = f16});
    fill(data, operand_a, 0x1p-20);
    fill(data, operand_b, 0x1p10);
    CHECK(km::prepare_gemm(device, data.problem(), data.upload(device)).schedule().tile_of("m") == 48);
    CHECK(is_everywhere(check_on(device, data), [](std::int64_t, std::int64_t) { return 0x1p-6; }));
}

TEST_CASE("first use from many threads generates once") {
    constexpr std::uint32_t threads = 16;
    km::gemm_problem const problem{.m = 48, .n = 40, .k = 64, .a_type = f16};
    for (km::device const& device : km::test::fresh_devices()) {
        std::latch ready(threads);
        {
            std::vector<std::jthread> users;
            users.reserve(threads);
            for (std::uint32_t seed = 0; seed < threads; ++seed) {
                users.emplace_back([&, seed] {
                    trial data(problem, {.seed = seed});
                    ready.arrive_and_wait();
                    check_on(device, data);
                });
            }
        }
        trial data(problem);
        CHECK(km::detail::gemm_statistics(device, problem, data.upload(device), {}).kernels == 1);
    }
}
