// Has NVIDIA's assembler judge generated PTX, with no GPU.
#pragma once

#include "devices.hpp"

#ifdef KERNELMILL_HAS_LLVM
#include "amdgpu/tools.hpp"
#endif

#include <mutex>

namespace kernelmill::test {

/// Returns what ptxas printed, or nothing if it was not found.
inline std::string check_ptx([[maybe_unused]] std::string_view text, [[maybe_unused]] std::string const& flags) {
#ifdef KERNELMILL_HAS_LLVM
    workbench const bench;
    std::string const ptxas = R"(PATH="$CUDA_PATH/bin:$PATH:/usr/local/cuda/bin" ptxas)";
    static bool const is_there = [&] {
        bool const found = bench.run(ptxas + " --version").succeeded;
        if (!found) {
            skip("ptxas was not found");
        }
        return found;
    }();
    if (is_there) {
        bench.write("kernel.ptx", std::string(text));
        std::size_t const start = text.find(".target ") + std::string_view(".target ").size();
        std::string const own = flags.find("-arch") == std::string::npos
                                    ? " -arch=" + std::string(text.substr(start, text.find('\n', start) - start))
                                    : "";
        tool_result const verdict = bench.run(ptxas + own + " --warning-as-error kernel.ptx " + flags);
        CHECK_MESSAGE(verdict.succeeded, verdict.output);
        return verdict.output;
    }
#else
    static std::once_flag told;
    std::call_once(told, skip, "ptxas is run only in a build with LLVM");
#endif
    return {};
}

/// Fails if the kernel spills a register on `gpu`, which may be newer than the text's own target.
inline void check_spills(std::string_view text, target gpu) {
    check_ptx(text, "--warn-on-spills -arch=" + std::string(name_of(gpu)));
}

} // namespace kernelmill::test
