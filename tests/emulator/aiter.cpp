// GEMMs that AMD ships in AITER as machine code, and that are known to be right on hardware.
#include "../../benchmarks/aiter_gemms.hpp"
#include "harness.hpp"
#include "products.hpp"

#include <kernelmill/numeric/narrow_float.hpp>

#include <algorithm>

namespace {

using kernelmill::bf16;

auto const aiter = harness::optional_path("KERNELMILL_AITER", "AITER's GEMMs (needs a checkout of ROCm/aiter)");

struct shipped_gemm {
    char const* file;
    std::uint32_t tile_m;
    std::uint32_t tile_n;
    std::size_t argument_count;
};

void run_shipped(harness::device const& gpu, char const* file, std::array<std::uint32_t, 3> const& grid,
                 aiter_gemms::argument_list const& arguments) {
    harness::emulator::code_object const object(gpu.memory, harness::read_file(*aiter / "hsa" / file));
    auto const report = object.launch(object.kernels().at(0), {grid, {256, 1, 1}}, std::as_bytes(std::span(arguments)));
    for (auto const& warning : report.warnings) {
        // Only what the sources dispute: these kernels do without some wait states that LLVM would insert.
        CHECK(warning.message.starts_with("by some sources"));
    }
}

template <class Output>
void check_shipped(shipped_gemm const& gemm, std::uint32_t m, std::uint32_t n, std::uint32_t k) {
    INFO(std::string(gemm.file), " at ", m, " x ", n, " x ", k);
    harness::device gpu;
    harness::product<bf16> const problem(m, n, k);
    std::uint64_t const d = gpu.poisoned<Output>(m * n);
    auto const arguments = aiter_gemms::call{d, gpu.upload(problem.a), gpu.upload(problem.b), m, n, k}.bf16(
        sizeof(Output), gemm.argument_count);
    run_shipped(gpu, gemm.file, {n / gemm.tile_n, (m + gemm.tile_m - 1) / gemm.tile_m, 1}, arguments);
    problem.check(gpu.download<Output>(d, m * n));
}

/// AITER's shuffle_scale: tiles of 32 rows by 8 blocks, in the order in which lanes read them.
std::vector<std::uint8_t> shuffled_scales(std::vector<std::uint8_t> const& scales, std::size_t blocks) {
    std::vector<std::uint8_t> shuffled(scales.size());
    for (std::size_t at = 0; at < scales.size(); ++at) {
        std::size_t const row = at / blocks;
        std::size_t const block = at % blocks;
        shuffled[row / 32 * 32 * blocks + block / 8 * 256 + block % 4 * 64 + row % 16 * 4 + block / 4 % 2 * 2 +
                 row / 16 % 2] = scales[at];
    }
    return shuffled;
}

/// Random codes and scales. `values` receives what they stand for.
std::array<std::uint64_t, 2> upload_mxfp4(harness::device& gpu, std::vector<float>& values, std::size_t k,
                                          unsigned seed) {
    constexpr float magnitudes[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
    std::mt19937 random(seed);
    std::vector<std::uint8_t> codes(values.size() / 2);
    std::vector<std::uint8_t> scales(values.size() / 32);
    std::ranges::generate(codes, [&] { return static_cast<std::uint8_t>(random()); });
    std::ranges::generate(scales, [&] { return static_cast<std::uint8_t>(126 + random() % 3); });
    for (std::size_t at = 0; at < values.size(); ++at) {
        unsigned const code = codes[at / 2] >> (at % 2 * 4) & 15U;
        values[at] = std::ldexp(code < 8 ? magnitudes[code] : -magnitudes[code - 8], scales[at / 32] - 127);
    }
    return {gpu.upload(codes), gpu.upload(shuffled_scales(scales, k / 32))};
}

} // namespace

TEST_CASE("AITER's MXFP4 GEMM for gfx950" * doctest::skip(!aiter)) {
    constexpr std::uint32_t m = 256;
    constexpr std::uint32_t n = 512;
    constexpr std::uint32_t k = 1024;
    harness::device gpu;
    harness::product<float> problem(m, n, k);
    auto const [a, a_scales] = upload_mxfp4(gpu, problem.a, k, 1);
    auto const [b, b_scales] = upload_mxfp4(gpu, problem.b, k, 2);
    std::uint64_t const d = gpu.poisoned<bf16>(m * n);
    run_shipped(gpu, aiter_gemms::mxfp4_file, {n / 256, m / 256, 1},
                aiter_gemms::call{d, a, b, m, n, k}.mxfp4(a_scales, b_scales));
    problem.check(gpu.download<bf16>(d, m * n));
}

TEST_CASE("AITER's 256 x 256 GEMM for gfx950" * doctest::skip(!aiter)) {
    shipped_gemm const gemm{aiter_gemms::bf16_file, 256, 256, 22};
    check_shipped<bf16>(gemm, 512, 512, 512);
    check_shipped<float>(gemm, 300, 256, 192);
}

TEST_CASE("AITER's GEMMs for gfx942" * doctest::skip(!aiter)) {
    check_shipped<float>({"gfx942/bf16gemm/bf16gemm_fp32bf16_tn_96x64_pf3_splitk.co", 96, 64, 21}, 192, 128, 512);
    check_shipped<bf16>({"gfx942/bf16gemm/bf16gemm_fp32bf16_tn_64x64_pf3_splitk.co", 64, 64, 21}, 100, 128, 448);
}

TEST_CASE("timing: AITER's 256 x 256 GEMMs keep the matrix unit busy" * doctest::skip(!aiter)) {
    auto const loop = aiter_gemms::model(*aiter, aiter_gemms::bf16_file, 8192).loop.value();
    CHECK(loop.instructions(harness::emulator::instruction_kind::matrix) == 256);
    CHECK(loop.matrix_busy > 0.9);
    CHECK(loop.bank_conflict_cycles == 0);
    CHECK(aiter_gemms::model(*aiter, aiter_gemms::mxfp4_file, 8192).loop.value().matrix_busy > 0.8);
}
