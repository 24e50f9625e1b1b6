// GEMMs that Triton compiles for gfx90a, gfx942, gfx950, gfx1100, gfx1151 and gfx1201.
#include "harness.hpp"
#include "products.hpp"

#include <kernelmill/emulator/timing.hpp>
#include <kernelmill/numeric/narrow_float.hpp>

#include <fmt/core.h>

#include <sstream>

namespace {

auto const python =
    harness::optional_path("KERNELMILL_TRITON_PYTHON", "Triton's GEMMs (needs a Python that has Triton)");

struct triton_gemm {
    std::string file;
    std::string element;
    std::uint32_t tile_m = 0;
    std::uint32_t tile_n = 0;
    bool transposed = false;
    std::uint32_t work_items = 0;
    std::uint32_t lds_bytes = 0;
};

template <class Element>
void check_triton(std::filesystem::path const& folder, triton_gemm const& gemm) {
    INFO(gemm.file);
    constexpr std::uint32_t m = 301;
    constexpr std::uint32_t n = 272;
    constexpr std::uint32_t k = 208;
    harness::product<Element> const problem(m, n, k);
    std::vector<Element> b = problem.b;
    for (std::size_t at = 0; !gemm.transposed && at < b.size(); ++at) {
        b[at] = problem.b[at % n * k + at / n];
    }
    harness::device gpu;
    std::uint64_t const d = gpu.poisoned<Element>(m * n);
    // Triton adds two pointers to scratch memory, which these kernels do not use.
    auto const arguments = harness::pack(gpu.upload(problem.a), gpu.upload(b), d, m, n, k, 0ULL, 0ULL);
    harness::emulator::launch_shape const shape{
        {(n - 1) / gemm.tile_n + 1, (m - 1) / gemm.tile_m + 1, 1}, {gemm.work_items, 1, 1}, gemm.lds_bytes};
    harness::emulator::code_object const object(gpu.memory, harness::read_file(folder / gemm.file));
    harness::check_llvm_warnings(object.launch("gemm", shape, arguments));
    problem.check(gpu.download<Element>(d, m * n));
}

/// Loops that LLVM schedules are published at 72% on hardware, and hand-written ones above 90%.
void check_modelled_loop(std::filesystem::path const& folder, triton_gemm const& gemm) {
    constexpr std::uint32_t size = 8192;
    harness::device gpu;
    auto const zeros = [&] { return gpu.memory.allocate(2ULL * size * size); };
    auto const timing = harness::emulator::model_timing(
        {gpu.memory, harness::read_file(folder / gemm.file)}, "gemm",
        {{size / gemm.tile_n, size / gemm.tile_m, 1}, {gemm.work_items, 1, 1}, gemm.lds_bytes},
        harness::pack(zeros(), zeros(), zeros(), size, size, size, 0ULL, 0ULL));
    MESSAGE(to_string(timing));
    CHECK(timing.loop.value().matrix_busy < 0.85);
    CHECK(timing.loop.value().matrix_busy > 0.5);
}

} // namespace

TEST_CASE("Triton's GEMMs" * doctest::skip(!python)) {
    auto const folder = std::filesystem::current_path() / "triton-gemms";
    std::filesystem::create_directories(folder);
    std::istringstream lines(
        harness::output_of(fmt::format("'{}' '{}' '{}'", python->string(), KERNELMILL_TRITON_SCRIPT, folder.string())));
    int checked = 0;
    for (triton_gemm gemm; lines >> gemm.file >> gemm.element >> gemm.tile_m >> gemm.tile_n >> gemm.transposed >>
                           gemm.work_items >> gemm.lds_bytes;
         ++checked) {
        (gemm.element == "fp16"   ? check_triton<kernelmill::f16>
         : gemm.element == "bf16" ? check_triton<kernelmill::bf16>
                                  : check_triton<float>)(folder, gemm);
        if (gemm.file.starts_with("gfx950") && gemm.tile_m == 256) {
            check_modelled_loop(folder, gemm);
        }
    }
    CHECK(checked == 24);
    std::filesystem::remove_all(folder);
}
