// Whole kernels through the encoder and through LLVM's parser. Each kernel that `hand_kernel` runs is compared too.
#include "devices.hpp"
#include "samples.hpp"
#include "tools.hpp"

#include <kernelmill/toolchain/encoder.hpp>

#include <algorithm>

namespace kernelmill::test {
namespace {

/// Branches and the uses of labels aside.
auto instructions_in(std::string const& text) {
    return std::ranges::count_if(lines_of(text), [](std::string const& line) {
        return line.starts_with('\t') && line.find('.') == std::string::npos;
    });
}

TEST_CASE("instructions that skip the parser give the bytes of the printed assembly, on every target") {
    std::vector<sample_kernel> samples = small_samples(is_long_run() ? 120 : 12);
    std::ranges::copy(format_samples(), std::back_inserter(samples));
    for (detail::target_info const& gpu : detail::all_targets) {
        if (gpu.isa == detail::instruction_set::amdgpu && !llvm_lacks(gpu.name)) {
            samples.push_back({.gpu = gpu.which, .computes = formula::fused_product, .tile = {128, 128, 32}});
        }
    }
    for (sample_kernel const& sample : samples) {
        INFO(sample.name());
        std::string const printed = sample.generate().text();
        std::string const encoded = detail::encode_instructions(printed, name_of(sample.gpu));
        CHECK((detail::assemble(encoded, name_of(sample.gpu)) == detail::assemble(printed, name_of(sample.gpu))));
        CHECK(instructions_in(encoded) <= instructions_in(printed) / 50);
    }
}

} // namespace
} // namespace kernelmill::test
