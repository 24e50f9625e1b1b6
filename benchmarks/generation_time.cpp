// Processor time from a definition to its assembly, and on to its code object: of a GEMM, of an unrolled one, of
// attention, and of long chains of operations. No kernel is cached. The context has the time and the memory of a
// process's first kernel.
#include <kernelmill/blas/gemm.hpp>
#include <kernelmill/define.hpp>
#include <kernelmill/generate/generate.hpp>
#include <kernelmill/kernels/attention/definition.hpp>
#include <kernelmill/kernels/attention/schedule.hpp>
#include <kernelmill/toolchain/assemble.hpp>
#include <kernelmill/toolchain/encoder.hpp>
#include <kernelmill/tuning/schedule_text.hpp>

#include <benchmark/benchmark.h>
#include <sys/resource.h>

#include <ctime>

namespace km = kernelmill;

namespace {

km::f16* imagined(std::uint64_t index) {
    return reinterpret_cast<km::f16*>(index << 32U); // NOLINT(performance-no-int-to-ptr)
}

std::size_t object_bytes(km::program const& code) {
    return km::detail::assemble_generated(code.text(), name_of(code.target())).size();
}

/// f16 4096^3, with k contiguous in both operands.
km::program generate(km::target gpu, km::schedule const& wanted) {
    return km::detail::plan_gemm(gpu, {.m = 4096, .n = 4096, .k = 4096, .transpose_a = true},
                                 {.a = imagined(1), .b = imagined(2), .d = imagined(3)}, wanted)
        .code;
}

void measure(benchmark::State& state, km::target gpu, km::schedule const& wanted, std::string_view product) {
    auto const produce = [&] {
        km::program const code = generate(gpu, wanted);
        return product == "code_object"     ? object_bytes(code)
               : product == "parsed_object" ? km::detail::assemble(code.text(), name_of(gpu)).size()
                                            : code.text().size();
    };
    state.counters["bytes"] = static_cast<double>(produce());
    state.SetLabel(km::detail::gemm_schedule_text(generate(gpu, wanted).schedule()));
    while (state.KeepRunning()) {
        benchmark::DoNotOptimize(produce());
    }
}

void add(std::string const& product, km::target gpu, std::string const& tile) {
    benchmark::RegisterBenchmark(fmt::format("{}/{}/{}", product, name_of(gpu), tile).c_str(), measure, gpu,
                                 km::detail::parse_schedule("tile=" + tile), product)
        ->MeasureProcessCPUTime()
        ->Unit(benchmark::kMillisecond);
}

/// The same GEMM as a tile program, whose counted loop over the tiles of k is unrolled.
void measure_unrolled(benchmark::State& state) {
    using enum km::element_type;
    km::dynamic kernel("unrolled");
    auto const m = km::dynamic::dim("m"), n = km::dynamic::dim("n"), k = km::dynamic::dim("k");
    auto const product = km::contract(f32, kernel.tensor("a", f16, {m, k}), kernel.tensor("b", f16, {n, k}), k);
    auto const sums = kernel.variable("sums", f32, {n, m});
    kernel.for_each_workgroup({m, n}, [&] {
        auto const tile = kernel.counter("tile");
        auto const add_tile = [&] { kernel.with_tile(k, tile, [&] { kernel.assign(sums, sums + product); }); };
        kernel.for_each(tile, 0, kernel.extent(k) / kernel.tile_size(k), add_tile, 1, static_cast<int>(state.range(0)));
        kernel.store(kernel.tensor("d", f16, {n, m}), km::cast(f16, sums));
    });
    auto const matrix = [](std::uint64_t index) { return km::view(imagined(index), {4096, 4096}); };
    std::vector<km::argument> const arguments{{"a", matrix(1)}, {"b", matrix(2)}, {"d", matrix(3)}};
    km::schedule const wanted = km::schedule{}.tile(m = 256, n = 256, k = 64).waves(m = 2, n = 2);
    while (state.KeepRunning()) {
        state.counters["bytes"] = static_cast<double>(
            object_bytes(km::detail::plan_launch(km::detail::definition_of(kernel), km::detail::generate_program<>,
                                                 km::target::gfx950, wanted, arguments)
                             .code));
    }
}

/// km::attention of depth 128 in f16, with no mask, to its code object.
void measure_attention(benchmark::State& state, km::target gpu, int keys) {
    auto const tensor = [](std::uint64_t index) { return km::view(imagined(index), {1, 8192, 32, 128}); };
    km::schedule const given = km::schedule{}.tile(km::dimension_value{"query", 256}, km::dimension_value{"key", keys});
    while (state.KeepRunning()) {
        km::detail::attention_call call({tensor(1), tensor(2), tensor(3), tensor(4)}, {});
        km::schedule const wanted = attention_schedule(km::detail::describe(gpu), call.kind, call.shape, given);
        state.counters["bytes"] = static_cast<double>(
            object_bytes(km::detail::plan_launch(km::detail::definition_of(define_attention(call.kind).kernel),
                                                 km::detail::generate_program<>, gpu, wanted, call.arguments())
                             .code));
    }
}

double peak_megabytes() {
    rusage used{};
    getrusage(RUSAGE_SELF, &used);
    return static_cast<double>(used.ru_maxrss) * 1024 / 1e6;
}

/// LLVM's own is the whole process once it has assembled and linked one instruction.
void measure_first_kernel() {
    km::detail::assemble("s_endpgm", "gfx950");
    double const of_llvm = peak_megabytes();
    std::clock_t const start = std::clock();
    object_bytes(generate(km::target::gfx950, km::detail::parse_schedule("tile=256x256x64")));
    double const milliseconds = 1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    benchmark::AddCustomContext("first_kernel",
                                fmt::format("gfx950 256x256x64 in {:.1f} ms, and {:.1f} MB beyond LLVM's own {:.1f} MB",
                                            milliseconds, peak_megabytes() - of_llvm, of_llvm));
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
    measure_first_kernel();
    for (char const* product : {"assembly", "code_object", "parsed_object"}) {
        add(product, km::target::gfx942, "128x128x64");
        add(product, km::target::gfx942, "256x256x64");
        add(product, km::target::gfx950, "256x256x64");
    }
    add("ptx", km::target::sm_90, "256x128x64");
    for (auto const& [gpu, keys] : {std::pair{km::target::gfx942, 64}, {km::target::gfx950, 128}}) {
        benchmark::RegisterBenchmark(fmt::format("attention/{}/256x{}", name_of(gpu), keys).c_str(), measure_attention,
                                     gpu, keys)
            ->MeasureProcessCPUTime()
            ->Unit(benchmark::kMillisecond);
    }
    benchmark::RegisterBenchmark("unrolled", measure_unrolled)
        ->RangeMultiplier(2)
        ->Range(1, 16)
        ->MeasureProcessCPUTime()
        ->Unit(benchmark::kMillisecond);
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
