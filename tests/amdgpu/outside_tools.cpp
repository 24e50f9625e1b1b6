// Generated kernels, judged by tools that know nothing of the generator: ptxas, and those of tests/tools.
#include "devices.hpp"
#include "random_flow.hpp"
#include "rules.hpp"
#include "samples.hpp"
#include "tiles/attention_trial.hpp"
#include "tools.hpp"

#include <optional>

namespace kernelmill::test {
namespace {

/// None, with a report of the skip, if the build found that the tool cannot run.
std::optional<std::string> find_tool(std::string const& command) {
    if (command.empty()) {
        skip("it needs the programs of LLVM 22, and for the recheck a build with that LLVM");
        return std::nullopt;
    }
    return command;
}

std::array const large_samples{sample_kernel{.gpu = target::gfx942, .tile = {128, 128, 64}},
                               sample_kernel{.gpu = target::gfx950, .tile = {256, 256, 64}}};

TEST_CASE("the main loop of a large f16 GEMM holds little but full-rate matrix instructions") {
    auto const tool = find_tool(KERNELMILL_LOOP_STATS);
    if (!tool) {
        return;
    }
    workbench const bench;
    for (sample_kernel const& sample : large_samples) {
        bench.assemble("kernel", sample.generate().text(), name_of(sample.gpu));
        tool_result const counted = bench.run(*tool + " kernel");
        INFO(sample.name(), ": ", counted.output);
        REQUIRE(counted.succeeded);
        auto const figure = [&](std::string const& name) {
            return std::stod(counted.output.substr(counted.output.find('"' + name + '"') + name.size() + 3));
        };
        bool const newer = sample.gpu == target::gfx950;
        CHECK(counted.output.find(newer ? R"(["v_mfma_f32_16x16x32_f16"])" : R"(["v_mfma_f32_16x16x16_f16"])") !=
              std::string::npos);
        CHECK(figure("overhead") <= (newer ? 0.715 : 1.0));
        CHECK(figure("longest_gap") <= 12);
        CHECK(figure("valu") == 0);
        CHECK(figure("nop") == 0);
        CHECK(figure("scratch_bytes") == 0);
    }
}

TEST_CASE("LLVM would add no wait and no wait state") {
    auto const tool = find_tool(KERNELMILL_LLVM_RECHECK);
    if (!tool) {
        return;
    }
    workbench const bench;
    auto const recheck = [&](program const& code, std::string const& text) {
        bench.assemble("kernel", text, name_of(code.target()));
        // The tool takes every read of LDS to depend on every direct load. The emulator checks those waits.
        bool const loads_directly = text.find(" lds\n") != std::string::npos;
        return bench.run(fmt::format("{} kernel {} {}{}", *tool, code.symbol(), name_of(code.target()),
                                     loads_directly ? " --hazards-only" : ""));
    };
    std::vector<sample_kernel> samples = small_samples(is_long_run() ? 120 : 20);
    samples.insert(samples.end(), large_samples.begin(), large_samples.end());
    std::ranges::copy(format_samples(), std::back_inserter(samples));
    for (sample_kernel const& sample : samples) {
        program const code = sample.generate();
        tool_result const verdict = recheck(code, code.text());
        CHECK_MESSAGE(verdict.succeeded, sample.name(), ": ", verdict.output);
    }

    for (target const gpu : {target::gfx90a, target::gfx942, target::gfx950, target::gfx1100, target::gfx1151,
                             target::gfx1201, target::gfx1250}) {
        schedule const tall = schedule{}
                                  .tile(dimension_value{"query", name_of(gpu).starts_with("gfx11") ? 128 : 256},
                                        dimension_value{"key", 64})
                                  .waves(dimension_value{"query", 8});
        program const code =
            attention_trial(attention_form::full, {.queries = 256, .keys = 512}).program_for(gpu, tall);
        tool_result const verdict = recheck(code, code.text());
        CHECK_MESSAGE(verdict.succeeded, "attention on ", name_of(gpu), ": ", verdict.output);
    }

    // The tool does notice.
    for (auto const& [gpu, wait] : {std::pair{target::gfx942, "s_waitcnt vmcnt"},
                                    {target::gfx1100, "s_waitcnt lgkmcnt"},
                                    {target::gfx1201, "s_wait_alu"},
                                    {target::gfx1250, "s_wait_xcnt"}}) {
        program const code = sample_kernel{.gpu = gpu, .tile = {32, 32, 32}}.generate();
        std::string damaged = code.text();
        for (std::size_t at = damaged.find(wait); at != std::string::npos; at = damaged.find(wait, at + 3)) {
            damaged.insert(at, "; ");
        }
        CHECK(recheck(code, damaged).output.find("-> S_WAIT") != std::string::npos);
    }
}

/// Some of the rules, each with so many mixes of operands.
void add_rules(hand_kernel& kernel, std::size_t first, std::size_t step, int mixes) {
    std::mt19937_64 random(first);
    for (std::size_t row = first; row < all_rules().size(); row += step) {
        rule const& tested = all_rules()[row];
        for (int mix = 0; mix < std::min(mixes, 1 << 2 * tested.operands.size()); ++mix) {
            add_case(kernel, tested, mix * 21 + mix / 4 + mix / 16 + (mixes < 4 ? static_cast<int>(random() % 64) : 0),
                     random);
        }
    }
}

/// What neither the rules nor the random flows have.
void add_uniform_accesses(hand_kernel& kernel, int work_items) {
    auto const place = kernel.output(16 * work_items);
    for (value_type const type :
         {value_type::u8, value_type::bf16, value_type::f32, value_type::i64, value_type::f64}) {
        int const size = detail::bytes_of(type);
        detail::memory_access access =
            kernel.far_access(kernel.output(16), kernel.constant(0), kernel.argument(1, value_type::boolean));
        access.read_only = true;
        value const loaded = kernel.machine.load_uniform(type, 16, access);
        value const group = kernel.machine.allocate(type, 16, register_use::any);
        for (int at = 0; at < 16; at += size) {
            kernel.machine.move(group.part(at, size), loaded.part(16 - size - at, size));
        }
        kernel.store_each(place, group);
        kernel.store_each(place, group.part(size, size));
        kernel.store_each(place, kernel.machine.gather(std::array{loaded.part(size, size), kernel.constant(1, type)}));
        kernel.machine.barrier({work_items, size == 1, size == 2});
        if (size >= 4) {
            value const other = kernel.compute(ex::from_lane{}, type, {loaded.part(0, size), kernel.constant(1)});
            kernel.machine.store_uniform(other, kernel.near_access(place, kernel.constant(0), access.guard));
            kernel.machine.store_uniform(kernel.constant(1, type),
                                         kernel.far_access(kernel.output(8), kernel.constant(0)));
        }
    }
    kernel.machine.check(kernel.argument(0, value_type::boolean), "\"; .error \\ \u00e9 */ {}");
}

code_options options_number(std::uint32_t number) {
    return {.loads = static_cast<cache_policy>(number % 3),
            .stores = static_cast<cache_policy>((number + 1) % 3),
            .checks = number % 2 == 0 ? check_action::trap : check_action::memory_fault};
}

TEST_CASE("LLVM would add nothing to control flow, to any kind of expression or to scalar accesses") {
    auto const tool = find_tool(KERNELMILL_LLVM_RECHECK);
    if (!tool) {
        return;
    }
    workbench const bench;
    auto const turn = static_cast<std::uint32_t>(amd_targets().size());
    std::uint32_t const kernels = turn * (is_long_run() ? 30 : 3);
    for (std::uint32_t seed = 0; seed < kernels; ++seed) {
        target const gpu = amd_target(seed);
        hand_kernel kernel(gpu, flow_work_items, 4 * flow_work_items, options_number(seed / turn));
        add_random_flow(kernel, seed);
        add_uniform_accesses(kernel, flow_work_items);
        add_rules(kernel, seed / turn, kernels / turn, is_long_run() ? 16 : 2);
        bench.assemble("kernel", kernel.finish(all_policies.at(seed % 3), seed).text, name_of(gpu));
        tool_result const verdict = bench.run(fmt::format("{} kernel km_test {}", *tool, name_of(gpu)));
        CHECK_MESSAGE(verdict.succeeded, std::string(name_of(gpu)), ", seed ", seed, ": ", verdict.output);
    }
}

TEST_CASE("ptxas takes control flow, every kind of expression on every type, and every access") {
    workbench const bench;
    std::string const ptxas = R"(PATH="$CUDA_PATH/bin:$PATH:/usr/local/cuda/bin" ptxas)";
    if (!bench.run(ptxas + " --version").succeeded) {
        skip("ptxas was not found");
        return;
    }
    // A kernel has room for some hundreds of arguments.
    constexpr std::uint32_t kernels = 24;
    for (std::uint32_t seed = 0; seed < kernels; ++seed) {
        hand_kernel kernel(target::sm_90, flow_work_items, 4 * flow_work_items, options_number(seed));
        if (seed < 6) {
            add_random_flow(kernel, seed);
            add_uniform_accesses(kernel, flow_work_items);
        }
        add_rules(kernel, seed, kernels, 8);
        bench.write("kernel.ptx", kernel.finish().text);
        tool_result const verdict = bench.run(ptxas + " -arch=sm_90a -O1 --warning-as-error kernel.ptx");
        CHECK_MESSAGE(verdict.succeeded, "seed ", seed, ": ", verdict.output);
    }
}

} // namespace
} // namespace kernelmill::test
