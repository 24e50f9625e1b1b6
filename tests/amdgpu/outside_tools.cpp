// Generated kernels, judged by two tools that know nothing of the generator. They are in the folder KERNELMILL_SHARED.
#include "devices.hpp"
#include "samples.hpp"
#include "tools.hpp"

#include <optional>

namespace kernelmill::test {
namespace {

std::optional<std::string> find_tool(char const* name) {
    char const* const folder = std::getenv("KERNELMILL_SHARED");
    if (folder == nullptr || *folder == '\0') {
        skip(fmt::format("KERNELMILL_SHARED does not name the folder that has tools/{}", name));
        return std::nullopt;
    }
    return fmt::format("'{}/tools/{}'", std::filesystem::absolute(folder).string(), name);
}

std::array const large_samples{sample_kernel{.gpu = target::gfx942, .tile = {128, 128, 64}},
                               sample_kernel{.gpu = target::gfx950, .tile = {256, 256, 64}}};

TEST_CASE("the main loop of a large f16 GEMM holds little but full-rate matrix instructions") {
    auto const tool = find_tool("loop-stats");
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
    auto const tool = find_tool("llvm-recheck");
    if (!tool) {
        return;
    }
    workbench const bench;
    auto const recheck = [&](program const& code, std::string const& text) {
        bench.assemble("kernel", text, name_of(code.target()));
        return bench.run(fmt::format("{} kernel {} {}", *tool, code.symbol(), name_of(code.target())));
    };
    std::vector<sample_kernel> samples = small_samples(is_long_run() ? 120 : 18);
    samples.insert(samples.end(), large_samples.begin(), large_samples.end());
    for (sample_kernel const& sample : samples) {
        program const code = sample.generate();
        tool_result const verdict = recheck(code, code.text());
        CHECK_MESSAGE(verdict.succeeded, sample.name(), ": ", verdict.output);
    }

    // The tool does notice.
    program const code = samples.front().generate();
    std::string damaged = code.text();
    damaged.insert(damaged.find("s_waitcnt vmcnt"), "; ");
    CHECK(recheck(code, damaged).output.find("-> S_WAITCNT") != std::string::npos);
}

} // namespace
} // namespace kernelmill::test
