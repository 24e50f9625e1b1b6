// GEMMs that AMD ships in AITER as machine code, and that are known to be right on hardware.
#include "harness.hpp"
#include "products.hpp"

#include <kernelmill/numeric/narrow_float.hpp>

namespace {

using kernelmill::bf16;

auto const aiter = harness::optional_path("KERNELMILL_AITER", "AITER's GEMMs (needs a checkout of ROCm/aiter)");

struct shipped_gemm {
    char const* file;
    std::uint32_t tile_m;
    std::uint32_t tile_n;
    /// Each argument has 16 bytes.
    std::size_t argument_count;
};

template <class Output>
void check_shipped(shipped_gemm const& gemm, std::uint32_t m, std::uint32_t n, std::uint32_t k) {
    INFO(std::string(gemm.file), " at ", m, " x ", n, " x ", k);
    harness::device gpu;
    harness::product<bf16> const problem(m, n, k);
    std::uint64_t const d = gpu.poisoned<Output>(m * n);
    std::uint64_t const one = std::bit_cast<std::uint32_t>(1.0F);
    std::uint64_t const row = n * sizeof(Output);
    // D, C, A, B, alpha, beta, two strides in bytes for each of D, C, A and B, m, n, k, splits, 16-bit output, bias.
    std::vector<std::array<std::uint64_t, 2>> arguments = {{d},
                                                           {0},
                                                           {gpu.upload(problem.a)},
                                                           {gpu.upload(problem.b)},
                                                           {one},
                                                           {0},
                                                           {row},
                                                           {0},
                                                           {row},
                                                           {0},
                                                           {2 * k},
                                                           {0},
                                                           {2 * k},
                                                           {0},
                                                           {m},
                                                           {n},
                                                           {k},
                                                           {1},
                                                           {sizeof(Output) == 2},
                                                           {0}};
    arguments.resize(gemm.argument_count);
    harness::emulator::code_object const object(gpu.memory, harness::read_file(*aiter / "hsa" / gemm.file));
    auto const report =
        object.launch(object.kernels().at(0), {{n / gemm.tile_n, (m + gemm.tile_m - 1) / gemm.tile_m, 1}, {256, 1, 1}},
                      std::as_bytes(std::span(arguments)));
    for (auto const& warning : report.warnings) {
        // Only what the sources dispute: these kernels do without some wait states that LLVM would insert.
        CHECK(warning.message.starts_with("by some sources"));
    }
    problem.check(gpu.download<Output>(d, m * n));
}

} // namespace

TEST_CASE("AITER's 256 x 256 GEMM for gfx950" * doctest::skip(!aiter)) {
    shipped_gemm const gemm{"gfx950/bf16gemm/bf16gemm_bf16_tn_256x256.co", 256, 256, 22};
    check_shipped<bf16>(gemm, 512, 512, 512);
    check_shipped<float>(gemm, 300, 256, 192);
}

TEST_CASE("AITER's GEMMs for gfx942" * doctest::skip(!aiter)) {
    check_shipped<float>({"gfx942/bf16gemm/bf16gemm_fp32bf16_tn_96x64_pf3_splitk.co", 96, 64, 21}, 192, 128, 512);
    check_shipped<bf16>({"gfx942/bf16gemm/bf16gemm_fp32bf16_tn_64x64_pf3_splitk.co", 64, 64, 21}, 100, 128, 448);
}
