// The HIP driver, against the stand-in.
#include "clean_runtime.hpp"
#include "devices.hpp"
#include "gemm/reference.hpp"

#include <kernelmill/blas/gemm.hpp>
#include <kernelmill/dynamic.hpp>
#include <kernelmill/runtime/compile.hpp>
#include <kernelmill/runtime/memory/foreign_views.hpp>
#include <kernelmill/runtime/recording.hpp>
#include <kernelmill/tuning/tune.hpp>

#include <dlpack/dlpack.h>
#include <doctest/doctest.h>

#include <algorithm>

namespace km = kernelmill;
using doctest::Contains;
using km::test::clean_runtime;
using km::test::stand_in;

namespace {

constexpr km::gemm_problem problem{.m = 33, .n = 20, .k = 50, .batch = 2, .a_type = km::element_type::bf16, .beta = 2};

} // namespace

TEST_CASE_FIXTURE(clean_runtime, "the first GPU that has a target is chosen") {
    km::device const device = km::open_device(km::allow_emulator);
    CHECK(device.name() == "hip:1");
    CHECK(device.description() == "Stand-in MI300X");
    CHECK(device.target() == km::target::gfx942);
    CHECK_FALSE(device.is_emulated());
    CHECK_THROWS_WITH_AS(km::open_device("hip:0"), Contains("unknown target \"gfx1036\""), km::error);
    CHECK_THROWS_WITH_AS(km::open_device("hip:3"), Contains("the last is hip:2"), km::error);
}

TEST_CASE_FIXTURE(clean_runtime, "a GEMM is loaded, given its arguments and launched, on each GPU") {
    for (char const* name : {"hip:1", "hip:2"}) {
        km::device const device = km::open_device(name);
        km::client::trial data(problem, {.bias = true});
        km::gemm(device, problem, data.upload(device));
        CHECK(verify(data, data.result()).complaint == "");
    }
}

TEST_CASE_FIXTURE(clean_runtime, "the tuner loads candidates from other threads, and times them by events") {
    km::device const device = km::open_device("hip:1");
    km::dynamic kernel("twice");
    auto const i = km::dynamic::dim("i");
    kernel.store(kernel.tensor("y", km::element_type::f32, {i}), 2 * kernel.tensor("x", km::element_type::f32, {i}));
    auto const x = device.upload(std::vector(3000, 1.5F));
    auto y = device.upload(std::vector(3000, 0.0F));
    km::schedule const fixed = km::schedule{}.tile(km::dimension_value{"i", 1024}).stages(1);
    km::tuning_result const found =
        km::tune(kernel, device, {{"x", km::view(x, {3000})}, {"y", km::view(y, {3000})}},
                 {fixed, 1000, [](km::tuning_trial const& trial) { CHECK(trial.fault == ""); }});
    CHECK(found.trials > 1);
    // The stand-in's clock counts launches.
    CHECK(found.milliseconds == 1);
    CHECK(device.download(y) == std::vector(3000, 0.0F));
}

TEST_CASE_FIXTURE(clean_runtime, "gfx1250-strict gets gfx1250's code under its own number" *
                                     doctest::skip(km::test::llvm_lacks("gfx1250"))) {
    stand_in().gpus[2].architecture = "gfx1250-strict";
    km::device const device = km::open_device("hip:2");
    CHECK(device.target() == km::target::gfx1250);
    km::client::trial data(problem);
    km::gemm(device, problem, data.upload(device));
    CHECK(verify(data, data.result()).complaint == "");

    km::gemm_problem const scaled{.m = 32,
                                  .n = 32,
                                  .k = 128,
                                  .transpose_a = true,
                                  .a_type = km::element_type::e4m3,
                                  .d_type = km::element_type::f32,
                                  .scale_a = km::scale_mode::block_16,
                                  .scale_b = km::scale_mode::block_16};
    km::client::trial refused(scaled);
    CHECK_THROWS_WITH_AS(km::gemm(device, scaled, refused.upload(device)), Contains("use blocks of 32"), km::error);
}

TEST_CASE_FIXTURE(clean_runtime, "work is shared among the compute units that the device has") {
    km::device const partition = km::open_device("hip:1");
    CHECK(driver_of(partition).identity().compute_units == 38);
    km::client::trial data(problem);
    km::gemm(partition, problem, data.upload(partition), {km::schedule{}.split(km::stream_k)});
    CHECK(verify(data, data.result()).complaint == "");
}

TEST_CASE_FIXTURE(clean_runtime, "HIP's count of WGPs is doubled, and the default tile follows the device's count") {
    auto& gpu = stand_in().gpus[0];
    auto const before = gpu;
    auto const tile_with = [&](int reported, int threads, int units) {
        gpu = {"Stand-in Radeon", "gfx1100", reported, threads};
        km::device const radeon = km::open_device("hip:0");
        CHECK(driver_of(radeon).identity().compute_units == units);
        km::gemm_problem const square{
            .m = 512, .n = 512, .k = 64, .transpose_a = true, .a_type = km::element_type::f16};
        km::client::trial data(square);
        km::schedule const chosen = km::prepare_gemm(radeon, square, data.upload(radeon)).schedule();
        return chosen.tile_of("m") * chosen.tile_of("n");
    };
    CHECK(tile_with(42, 2048, 84) == tile_with(84, 1024, 84));
    CHECK(tile_with(1, 2048, 2) > tile_with(42, 2048, 84));
    gpu = before;
}

TEST_CASE_FIXTURE(clean_runtime, "a warm launch is on the caller's stream, and neither allocates nor waits") {
    km::device const device = km::open_device("hip:1");
    km::client::trial data(problem);
    km::gemm_operands const operands = data.upload(device);
    km::prepare_gemm(device, problem, operands);
    CHECK(std::ranges::count(stand_in().calls, "hipModuleLaunchKernel") == 0);

    int opaque = 0;
    auto* const stream = reinterpret_cast<hipStream_t>(&opaque);
    stand_in().calls.clear();
    km::gemm(device, problem, operands, {.stream = stream});
    CHECK(stand_in().calls ==
          std::vector<std::string>{"hipGetDevice", "hipSetDevice", "hipModuleLaunchKernel", "hipSetDevice"});
    CHECK(stand_in().last_stream == stream);
    CHECK_THROWS_WITH_AS(km::gemm(device, problem, operands, {.stream = reinterpret_cast<CUstream_st*>(&opaque)}),
                         "a HIP device was given a CUDA stream", km::error);

    auto const launch_twice = [&] {
        km::gemm(device, problem, operands);
        km::gemm(device, problem, operands);
    };
    CHECK(device.time(launch_twice, stream) == 2);
}

TEST_CASE_FIXTURE(clean_runtime, "a call that needs new code and a new workspace can be captured in a graph") {
    km::device const device = km::open_device("hip:1");
    km::client::trial data({.m = 72, .n = 64, .k = 512, .transpose_a = true, .a_type = km::element_type::bf16});
    km::gemm_operands const operands = data.upload(device);
    hipStream_t stream = nullptr;
    REQUIRE(hipStreamCreate(&stream) == hipSuccess);
    stand_in().calls.clear();
    stand_in().captured = stream;
    km::gemm(device, data.problem(), operands, {km::schedule{}.split(2), stream});
    CHECK(std::ranges::count(stand_in().calls, "hipMalloc") == 1);
    CHECK(std::ranges::count(stand_in().calls, "hipModuleLoadData") == 1);
    CHECK_FALSE(stand_in().capture_is_spoilt);

    // The thread has its own mode again, and what waits for the device spoils a capture in any mode.
    void* memory = nullptr;
    CHECK(hipMalloc(&memory, 4) == hipErrorStreamCaptureUnsupported);
    CHECK_THROWS_WITH_AS(device.synchronize(), Contains("hipErrorStreamCaptureUnsupported"), km::error);
    stand_in().captured = nullptr;

    CHECK(verify(data, data.result()).complaint != "");
    REQUIRE(stand_in().graph.size() == 1);
    for (int replay = 0; replay < 2; ++replay) {
        stand_in().graph[0]();
        CHECK(verify(data, data.result()).complaint == "");
    }
    CHECK(hipStreamDestroy(stream) == hipSuccess);
}

TEST_CASE_FIXTURE(clean_runtime, "a recording is replayed by one call of HIP, and one that fails leaves nothing") {
    km::device const device = km::open_device("hip:1");
    km::client::trial data({.m = 72, .n = 64, .k = 512, .transpose_a = true, .a_type = km::element_type::bf16});
    km::gemm_operands const operands = data.upload(device);
    auto const multiply = [&](km::stream queue) {
        km::gemm(device, data.problem(), operands, {km::schedule{}.split(2), queue});
    };
    for (char const* const call :
         {"hipStreamBeginCapture", "hipModuleLaunchKernel", "hipStreamEndCapture", "hipGraphInstantiate"}) {
        stand_in().failing = call;
        stand_in().failure = hipErrorOutOfMemory;
        CHECK_THROWS_WITH_AS(km::record(device, multiply), Contains(call), km::error);
        CHECK(stand_in().captured == nullptr);
    }
    stand_in().failing.clear();
    km::recording const recorded = km::record(device, multiply);
    CHECK(verify(data, data.result()).complaint != "");
    stand_in().calls.clear();
    recorded.replay();
    recorded.replay();
    CHECK(std::ranges::count(stand_in().calls, "hipGraphLaunch") == 2);
    CHECK(std::ranges::count(stand_in().calls, "hipDeviceSynchronize") == 0);
    int opaque = 0;
    recorded.replay(reinterpret_cast<hipStream_t>(&opaque));
    CHECK(std::ranges::count(stand_in().calls, "hipDeviceSynchronize") == 1);
    CHECK(std::ranges::count(stand_in().calls, "hipModuleLaunchKernel") == 0);
    CHECK(verify(data, data.result()).complaint == "");
}

TEST_CASE_FIXTURE(clean_runtime, "HIP 5.2 would leave launches out of a graph, so every capture is refused") {
    stand_in().version = 50'221'153;
    km::device const device = km::open_device("hip:1");
    km::client::trial data(problem);
    km::gemm_operands const operands = data.upload(device);
    auto const multiply = [&](km::stream queue) { km::gemm(device, problem, operands, {.stream = queue}); };
    CHECK_THROWS_WITH_AS(km::record(device, multiply), Contains("needs HIP 5.3"), km::error);
    int opaque = 0;
    stand_in().captured = reinterpret_cast<hipStream_t>(&opaque);
    CHECK_THROWS_WITH_AS(multiply(stand_in().captured), Contains("needs HIP 5.3"), km::error);
    CHECK(std::ranges::count(stand_in().calls, "hipModuleLaunchKernel") == 0);
    multiply(std::exchange(stand_in().captured, nullptr));
    CHECK(verify(data, data.result()).complaint == "");
}

TEST_CASE_FIXTURE(clean_runtime, "a DLPack tensor runs only on the GPU that it names") {
    km::device const device = km::open_device("hip:1");
    km::dynamic kernel("twice");
    auto const x = kernel.tensor("x", km::element_type::f32, {});
    kernel.store(x, x + x);
    km::executable const run = km::compile(kernel, device);
    auto value = device.upload(std::array{3.0f});
    auto const on_gpu = [&](int index) {
        return km::view_of(DLTensor{value.data(), {kDLROCM, index}, 0, {kDLFloat, 32, 1}, nullptr, nullptr, 0});
    };
    run({{"x", on_gpu(1)}});
    CHECK_THROWS_WITH_AS(run({{"x", on_gpu(0)}}), Contains("another device (hip:0) than the kernel's (hip:1)"),
                         km::error);
    CHECK(device.download(value)[0] == 6);
}

TEST_CASE_FIXTURE(clean_runtime, "an empty output launches nothing") {
    km::device const device = km::open_device("hip:1");
    km::gemm(device, {.m = 0, .n = 8, .k = 8, .a_type = km::element_type::f16}, {});
    CHECK(std::ranges::count(stand_in().calls, "hipModuleLaunchKernel") == 0);
}

TEST_CASE_FIXTURE(clean_runtime, "two handles of one GPU share buffers, and two GPUs do not") {
    auto const held = km::open_device("hip:1").upload(std::array{7});
    CHECK(km::open_device("hip:1").download(held) == std::vector{7});
    CHECK_THROWS_WITH_AS(km::open_device("hip:2").download(held), Contains("another device (hip:1)"), km::error);
}

TEST_CASE_FIXTURE(clean_runtime, "each failure names its call and its code, and the next attempt works") {
    for (char const* call : {"hipSetDevice", "hipMalloc", "hipMemcpy", "hipModuleLoadData", "hipModuleGetFunction",
                             "hipModuleLaunchKernel", "hipDeviceSynchronize"}) {
        CAPTURE(std::string(call));
        km::device const device = km::open_device("hip:2");
        km::client::trial data(problem);
        stand_in().failing = call;
        stand_in().failure = hipErrorLaunchFailure;
        CHECK_THROWS_WITH_AS(km::gemm(device, problem, data.upload(device)), Contains(call), km::error);
        CHECK_THROWS_WITH_AS(km::gemm(device, problem, data.upload(device)), Contains("hipErrorLaunchFailure"),
                             km::error);
        stand_in().failing = "";
        km::gemm(device, problem, data.upload(device));
        CHECK(verify(data, data.result()).complaint == "");
    }
}

TEST_CASE_FIXTURE(clean_runtime, "a failure that is thrown is not left for the program's hipGetLastError") {
    km::device const device = km::open_device("hip:1");
    stand_in().failing = "hipMalloc";
    stand_in().failure = hipErrorOutOfMemory;
    CHECK_THROWS_WITH_AS(device.allocate<float>(8), Contains("hipErrorOutOfMemory"), km::error);
    CHECK(hipGetLastError() == hipSuccess);
}
