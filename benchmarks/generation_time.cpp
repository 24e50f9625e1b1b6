// Processor time from a GEMM's definition to its assembly, and on to its code object. Nothing is cached.
#include <kernelmill/blas/gemm.hpp>
#include <kernelmill/blas/schedule_text.hpp>
#include <kernelmill/toolchain/assemble.hpp>

#include <benchmark/benchmark.h>

namespace km = kernelmill;

namespace {

/// f16 4096^3, with k contiguous in both operands.
km::program generate(km::target gpu, km::schedule const& wanted) {
    auto const imagined = [](std::uint64_t index) {
        return reinterpret_cast<km::f16*>(index << 32U); // NOLINT(performance-no-int-to-ptr)
    };
    return km::detail::plan_gemm(gpu, {.m = 4096, .n = 4096, .k = 4096, .transpose_a = true},
                                 {.a = imagined(1), .b = imagined(2), .d = imagined(3)}, wanted)
        .code;
}

void measure(benchmark::State& state, km::target gpu, km::schedule const& wanted, bool assembled) {
    auto const produce = [&] {
        km::program const code = generate(gpu, wanted);
        return assembled ? km::detail::assemble(code.text(), name_of(gpu)).size() : code.text().size();
    };
    state.counters["bytes"] = static_cast<double>(produce());
    state.SetLabel(km::detail::gemm_schedule_text(generate(gpu, wanted).schedule()));
    while (state.KeepRunning()) {
        benchmark::DoNotOptimize(produce());
    }
}

void add(std::string const& product, km::target gpu, std::string const& tile) {
    benchmark::RegisterBenchmark(fmt::format("{}/{}/{}", product, name_of(gpu), tile).c_str(), measure, gpu,
                                 km::detail::parse_gemm_schedule("tile=" + tile), product == "code_object")
        ->MeasureProcessCPUTime()
        ->Unit(benchmark::kMillisecond);
}

} // namespace

int main(int count, char** arguments) {
    for (char const* product : {"assembly", "code_object"}) {
        add(product, km::target::gfx942, "128x128x64");
        add(product, km::target::gfx942, "256x256x64");
        add(product, km::target::gfx950, "256x256x64");
    }
    add("ptx", km::target::sm_90, "256x128x64");
    benchmark::Initialize(&count, arguments);
    if (benchmark::ReportUnrecognizedArguments(count, arguments)) {
        return 2;
    }
    benchmark::RunSpecifiedBenchmarks();
}
