// The CUDA driver: its declarations against cuda.h, and what only a GPU can show.
#include "devices.hpp"

#include <kernelmill/runtime/cuda/api.hpp>
#include <kernelmill/runtime/cuda/driver.hpp>

#include <cstring>
#include <thread>

#if __has_include(<cuda.h>)
#include <cuda.h>
#include <cudaTypedefs.h>
#endif

namespace km = kernelmill;

#ifdef CUDA_VERSION

#if CUDA_VERSION >= 13000
// The driver exports it still, but cuda.h declares only the version that needs a driver for 12.3.
extern "C" std::remove_pointer_t<PFN_cuStreamGetCaptureInfo_v11030>
    cuStreamGetCaptureInfo_v2; // NOLINT(*-identifier-naming)
#endif

namespace {

namespace ours = km::detail::cuda;

/// Whether a value is passed the same way: an enumeration as its integer, and any handle or `void*` as a pointer.
template <class Our, class Their>
constexpr bool passed_alike() {
    if constexpr (std::is_enum_v<Their>) {
        return std::is_integral_v<Our> && sizeof(Our) == sizeof(Their);
    } else if constexpr (std::is_same_v<Our, Their>) {
        return true;
    } else if constexpr (std::is_pointer_v<Our> && std::is_pointer_v<Their>) {
        using pointee = std::remove_pointer_t<Their>;
        return std::is_class_v<pointee> ? !std::is_scalar_v<std::remove_pointer_t<Our>>
                                        : passed_alike<std::remove_pointer_t<Our>, pointee>();
    } else {
        return false;
    }
}

template <class... Our, class... Their>
bool declared_alike(ours::result (*)(Our...), std::type_identity<CUresult(Their...)>) {
    return (passed_alike<Our, Their>() && ...);
}

} // namespace

#define KERNELMILL_SPELLED(symbol) std::string_view(#symbol)
#define KERNELMILL_COMPARE(member, symbol, ...)                                                                        \
    CHECK_MESSAGE(declared_alike(calls.member, std::type_identity<decltype(symbol)>{}), #symbol);                      \
    CHECK_MESSAGE((KERNELMILL_SPELLED(symbol) == #symbol || std::string_view(#member) == "elapsed_time"), #symbol);

TEST_CASE("a GPU gets the best target whose code runs on it, or one that is asked for") {
    using enum km::target;
    using km::detail::cuda_target;
    for (auto const& [capability, best] : {std::pair{80, sm_80},
                                           {86, sm_86},
                                           {87, sm_80},
                                           {89, sm_89},
                                           {90, sm_90},
                                           {100, sm_120},
                                           {120, sm_120},
                                           {121, sm_120}}) {
        CAPTURE(capability);
        CHECK(cuda_target(capability) == best);
        CHECK(cuda_target(capability, sm_86) == sm_86);
    }
    CHECK(cuda_target(90, sm_80) == sm_80);
    CHECK_THROWS_WITH_AS(cuda_target(75), doctest::Contains("7.5"), km::error);
    // Too little shared memory, no fp8, no wgmma, and another vendor.
    for (auto const& pair : {std::pair{89, sm_80}, {86, sm_89}, {100, sm_90}, {90, gfx942}}) {
        CHECK_THROWS_WITH_AS(cuda_target(pair.first, pair.second), doctest::Contains("does not run on it"), km::error);
    }
}

TEST_CASE("the CUDA declarations are those of cuda.h") {
    // No name is a macro for a later version, but for cuEventElapsedTime, whose second version is only in 12.8 on.
    ours::api const calls;
    KERNELMILL_CUDA_FUNCTIONS(KERNELMILL_COMPARE)

    CHECK(ours::launch_cluster_dimension == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
    CHECK(ours::launch_programmatic_stream_serialization == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
    CHECK(sizeof(ours::launch_attribute) == sizeof(CUlaunchAttribute));
    CHECK(offsetof(ours::launch_attribute, value) == offsetof(CUlaunchAttribute, value));
    CHECK(sizeof(ours::launch_configuration) == sizeof(CUlaunchConfig));
    CHECK(offsetof(ours::launch_configuration, queue) == offsetof(CUlaunchConfig, hStream));
    CHECK(offsetof(ours::launch_configuration, attribute_count) == offsetof(CUlaunchConfig, numAttrs));
    CHECK(ours::function_local_size_bytes == CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
    CHECK(ours::function_register_count == CU_FUNC_ATTRIBUTE_NUM_REGS);
    CHECK(ours::success == CUDA_SUCCESS);
    CHECK(ours::attribute_multiprocessor_count == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    CHECK(ours::attribute_compute_capability_major == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    CHECK(ours::attribute_compute_capability_minor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    CHECK(ours::function_max_dynamic_shared_size_bytes == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    CHECK(ours::stream_non_blocking == CU_STREAM_NON_BLOCKING);
    CHECK(ours::capture_mode_thread_local == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    CHECK(ours::capture_mode_relaxed == CU_STREAM_CAPTURE_MODE_RELAXED);
    CHECK(ours::capture_status_none == CU_STREAM_CAPTURE_STATUS_NONE);
    CHECK(ours::capture_status_active == CU_STREAM_CAPTURE_STATUS_ACTIVE);
    CHECK(ours::user_object_no_destructor_sync == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    CHECK(ours::graph_user_object_move == CU_GRAPH_USER_OBJECT_MOVE);
    CHECK(ours::event_disable_timing == CU_EVENT_DISABLE_TIMING);
    CHECK(ours::jit_error_log_buffer == CU_JIT_ERROR_LOG_BUFFER);
    CHECK(ours::jit_error_log_buffer_size_bytes == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
    CHECK(ours::map_uint8 == CU_TENSOR_MAP_DATA_TYPE_UINT8);
    CHECK(ours::map_float64 == CU_TENSOR_MAP_DATA_TYPE_FLOAT64);
    CHECK(ours::map_float16 == CU_TENSOR_MAP_DATA_TYPE_FLOAT16);
    CHECK(ours::map_float32 == CU_TENSOR_MAP_DATA_TYPE_FLOAT32);
    CHECK(ours::map_bfloat16 == CU_TENSOR_MAP_DATA_TYPE_BFLOAT16);
    CHECK(ours::map_interleave_none == CU_TENSOR_MAP_INTERLEAVE_NONE);
    CHECK(ours::map_swizzle_none == CU_TENSOR_MAP_SWIZZLE_NONE);
    CHECK(ours::map_swizzle_32 == CU_TENSOR_MAP_SWIZZLE_32B);
    CHECK(ours::map_swizzle_64 == CU_TENSOR_MAP_SWIZZLE_64B);
    CHECK(ours::map_swizzle_128 == CU_TENSOR_MAP_SWIZZLE_128B);
    CHECK(ours::map_l2_promotion_128 == CU_TENSOR_MAP_L2_PROMOTION_L2_128B);
    CHECK(ours::map_fill_none == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    CHECK(km::detail::tensor_map::bytes == sizeof(CUtensorMap));
}

#else

TEST_CASE("the CUDA declarations are those of cuda.h") { km::test::skip("cuda.h was not found"); }

#endif

TEST_CASE("PTX is compiled, launched from any thread, and refused with the compiler's log") {
    // The first parameter's alignment moves the second away from where a packed buffer would put it.
    km::detail::kernel_source source{R"(.version 8.0
        .target sm_90a
        .address_size 64
        .visible .entry seven(.param .align 64 .b8 map[128], .param .u64 out) {
            .reg .b64 %address;
            ld.param.u64 %address, [out];
            st.global.u32 [%address], 7;
            ret;
        })",
                                     "seven",
                                     {0, 128},
                                     200 * 1024};
    std::vector<km::device> gpus = km::test::devices();
    std::erase_if(gpus, [](km::device const& device) { return !km::test::is_nvidia(device); });
    if (gpus.empty()) {
        km::test::skip("no NVIDIA GPU is under test");
        return;
    }
    auto const kernel = driver_of(gpus[0]).load(source);
    auto const out = gpus[0].upload(std::array{0});
    km::detail::launch filled{
        {.workgroups = 1, .work_items = 1, .dynamic_lds_bytes = 200 * 1024, .argument_bytes = 136}};
    std::uint64_t const address = out.address();
    std::memcpy(&filled.arguments[128], &address, sizeof(address));
    std::thread([&] { CHECK_NOTHROW(kernel->start(filled, {})); }).join();
    CHECK(gpus[0].download(out) == std::vector{7});

    source.text.replace(source.text.find("ret;"), 3, "no_such_instruction");
    CHECK_THROWS_WITH_AS(driver_of(gpus[0]).load(source), doctest::Contains("no_such_instruction"), km::error);
}
