// Warm calls are captured in a CUDA graph, whose launches give their results.
#include "check.hpp"

#include <dlfcn.h>

namespace km = kernelmill;

namespace {

/// A function of the NVIDIA driver, as cuda.h declares it.
template <class... Arguments>
void call_driver(char const* symbol, Arguments... arguments) {
    auto const function = reinterpret_cast<int (*)(Arguments...)>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), symbol));
    REQUIRE_MESSAGE(function(arguments...) == 0, std::string(symbol));
}

} // namespace

TEST_CASE("warm calls can be captured in a CUDA graph") {
    std::vector<km::device> const all = km::test::devices();
    auto const device = std::ranges::find(all, "cuda:0", &km::device::name);
    if (device == all.end()) {
        km::test::skip("cuda:0 is not under test");
        return;
    }
    km::gemm_problem const problem{.m = 256, .n = 192, .k = 320, .transpose_a = true, .a_type = km::element_type::bf16};
    // The second call reuses the first one's launch, with other addresses.
    std::array data{km::client::trial(problem, {.seed = 1}), km::client::trial(problem, {.seed = 2})};
    std::array const operands{data[0].upload(*device), data[1].upload(*device)};
    km::prepare_gemm(*device, problem, operands[0]);

    void* context = nullptr;
    CUstream_st* stream = nullptr;
    void* graph = nullptr;
    void* instance = nullptr;
    // In this mode, a call that allocates or waits spoils the capture.
    int const global_mode = 0;
    call_driver("cuDevicePrimaryCtxRetain", &context, 0);
    call_driver("cuCtxPushCurrent_v2", context);
    call_driver("cuStreamCreate", &stream, 0U);
    call_driver("cuStreamBeginCapture_v2", stream, global_mode);
    for (km::gemm_operands const& next : operands) {
        km::gemm(*device, problem, next, {.stream = stream});
    }
    call_driver("cuStreamEndCapture", stream, &graph);
    CHECK(verify(data[0], data[0].result()).complaint != "");

    call_driver("cuGraphInstantiateWithFlags", &instance, graph, 0ULL);
    call_driver("cuGraphLaunch", instance, stream);
    for (km::client::trial const& next : data) {
        CHECK(verify(next, next.result()).complaint == "");
    }
    call_driver("cuGraphExecDestroy", instance);
    call_driver("cuGraphDestroy", graph);
    call_driver("cuStreamDestroy_v2", stream);
    call_driver("cuCtxPopCurrent_v2", &context);
    call_driver("cuDevicePrimaryCtxRelease_v2", 0);
}
