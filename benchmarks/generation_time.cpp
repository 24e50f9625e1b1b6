// Processor time from a definition to its assembly, and on to its code object: of a GEMM, and of long chains of
// operations. Nothing is cached.
#include <kernelmill/blas/gemm.hpp>
#include <kernelmill/blas/schedule_text.hpp>
#include <kernelmill/define.hpp>
#include <kernelmill/generate/generate.hpp>
#include <kernelmill/toolchain/encoder.hpp>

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
        return assembled ? km::detail::assemble_generated(code.text(), name_of(gpu)).size() : code.text().size();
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

/// As one expression, or as a tile program with a divergent branch for every fifth operation.
km::dynamic chain(std::int64_t operations, bool branches) {
    km::dynamic kernel("chain");
    auto const i = km::dynamic::dim("i");
    auto const x = kernel.tensor("x", km::element_type::f32, {i}), y = kernel.tensor("y", km::element_type::f32, {i});
    auto held = branches ? kernel.variable("held", km::element_type::f32, {i}) : x;
    auto const work = [&] {
        for (std::int64_t done = 0; done < operations; done += 5) {
            auto const next = km::max(held * x + done, x) - x;
            branches ? kernel.if_(held < x, [&] { kernel.assign(held, next); }) : static_cast<void>(held = next * 0.5);
        }
        kernel.store(y, held);
    };
    branches ? kernel.for_each_workgroup({i}, work) : work();
    return kernel;
}

void measure_chain(benchmark::State& state, bool branches) {
    while (state.KeepRunning()) {
        benchmark::DoNotOptimize(km::generate(chain(state.range(0), branches), km::target::gfx942).text().size());
    }
}

} // namespace

int main(int count, char** arguments) {
    for (char const* product : {"assembly", "code_object"}) {
        add(product, km::target::gfx942, "128x128x64");
        add(product, km::target::gfx942, "256x256x64");
        add(product, km::target::gfx950, "256x256x64");
    }
    add("ptx", km::target::sm_90, "256x128x64");
    for (bool const branches : {false, true}) {
        benchmark::RegisterBenchmark(branches ? "statements" : "operations", measure_chain, branches)
            ->Arg(125)
            ->Arg(250)
            ->Arg(500)
            ->Arg(1000)
            ->MeasureProcessCPUTime()
            ->Unit(benchmark::kMillisecond);
    }
    benchmark::Initialize(&count, arguments);
    if (benchmark::ReportUnrecognizedArguments(count, arguments)) {
        return 2;
    }
    benchmark::RunSpecifiedBenchmarks();
}
