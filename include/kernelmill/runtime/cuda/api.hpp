// The part of the CUDA driver API that the library calls, declared here so that building needs no CUDA toolkit.
// The source is cuda.h, and a test compares the two.
#pragma once

#include <kernelmill/runtime/stream.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

namespace kernelmill::detail::cuda {

using result = unsigned;
using address = unsigned long long;
using context = struct opaque_context*;
using library_handle = struct opaque_library*;
using module_handle = struct opaque_module*;
using function_handle = struct opaque_function*;
using event = struct opaque_event*;
using graph = struct opaque_graph*;
using graph_instance = struct opaque_graph_instance*;
using graph_node = struct opaque_graph_node*;
using user_object = struct opaque_user_object*;
using host_function = void (*)(void*);
using stream_handle = CUstream_st*;

inline constexpr result success = 0;
inline constexpr unsigned attribute_multiprocessor_count = 16;
inline constexpr unsigned attribute_compute_capability_major = 75;
inline constexpr unsigned attribute_compute_capability_minor = 76;
inline constexpr unsigned function_local_size_bytes = 3;
inline constexpr unsigned function_register_count = 4;
inline constexpr unsigned function_max_dynamic_shared_size_bytes = 8;
inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned capture_mode_thread_local = 1;
inline constexpr unsigned capture_mode_relaxed = 2;
inline constexpr unsigned capture_status_none = 0;
inline constexpr unsigned capture_status_active = 1;
inline constexpr unsigned user_object_no_destructor_sync = 1;
inline constexpr unsigned graph_user_object_move = 1;
inline constexpr unsigned event_disable_timing = 2;
inline constexpr unsigned jit_error_log_buffer = 5;
inline constexpr unsigned jit_error_log_buffer_size_bytes = 6;
inline constexpr unsigned map_uint8 = 0;
inline constexpr unsigned map_float16 = 6;
inline constexpr unsigned map_float32 = 7;
inline constexpr unsigned map_float64 = 8;
inline constexpr unsigned map_bfloat16 = 9;
inline constexpr unsigned map_interleave_none = 0;
inline constexpr unsigned map_swizzle_none = 0;
inline constexpr unsigned map_swizzle_32 = 1;
inline constexpr unsigned map_swizzle_64 = 2;
inline constexpr unsigned map_swizzle_128 = 3;
inline constexpr unsigned map_l2_promotion_128 = 2;
/// Elements outside the tensor read as zero.
inline constexpr unsigned map_fill_none = 0;

inline constexpr unsigned launch_cluster_dimension = 4;
inline constexpr unsigned launch_programmatic_stream_serialization = 6;

struct launch_attribute {
    unsigned id = 0;
    alignas(8) std::array<unsigned, 16> value{};
};

struct launch_configuration {
    std::array<unsigned, 3> grid{};
    std::array<unsigned, 3> block{};
    unsigned shared_bytes = 0;
    stream_handle queue = nullptr;
    launch_attribute* attributes = nullptr;
    unsigned attribute_count = 0;
};

/// X(member, exported symbol, parameter types...). Each returns a `result`.
#define KERNELMILL_CUDA_FUNCTIONS(X)                                                                                   \
    X(init, cuInit, unsigned)                                                                                          \
    X(error_name, cuGetErrorName, result, char const**)                                                                \
    X(error_string, cuGetErrorString, result, char const**)                                                            \
    X(device_count, cuDeviceGetCount, int*)                                                                            \
    X(device_get, cuDeviceGet, int*, int)                                                                              \
    X(device_name, cuDeviceGetName, char*, int, int)                                                                   \
    X(device_attribute, cuDeviceGetAttribute, int*, unsigned, int)                                                     \
    X(retain_context, cuDevicePrimaryCtxRetain, context*, int)                                                         \
    X(release_context, cuDevicePrimaryCtxRelease_v2, int)                                                              \
    X(current_context, cuCtxGetCurrent, context*)                                                                      \
    X(push_context, cuCtxPushCurrent_v2, context)                                                                      \
    X(pop_context, cuCtxPopCurrent_v2, context*)                                                                       \
    X(synchronize, cuCtxSynchronize)                                                                                   \
    X(allocate, cuMemAlloc_v2, address*, std::size_t)                                                                  \
    X(release, cuMemFree_v2, address)                                                                                  \
    X(allocate_on_host, cuMemAllocHost_v2, void**, std::size_t)                                                        \
    X(release_on_host, cuMemFreeHost, void*)                                                                           \
    X(copy_to_device, cuMemcpyHtoD_v2, address, void const*, std::size_t)                                              \
    X(copy_to_host, cuMemcpyDtoH_v2, void*, address, std::size_t)                                                      \
    X(set_bytes, cuMemsetD8Async, address, unsigned char, std::size_t, stream_handle)                                  \
    X(create_stream, cuStreamCreate, stream_handle*, unsigned)                                                         \
    X(wait_for_stream, cuStreamSynchronize, stream_handle)                                                             \
    X(destroy_stream, cuStreamDestroy_v2, stream_handle)                                                               \
    X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, unsigned*)                                             \
    X(stream_id, cuStreamGetId, stream_handle, unsigned long long*)                                                    \
    X(capture_info, cuStreamGetCaptureInfo_v2, stream_handle, unsigned*, std::uint64_t*, graph*, graph_node const**,   \
      std::size_t*)                                                                                                    \
    X(begin_capture, cuStreamBeginCapture_v2, stream_handle, unsigned)                                                 \
    X(end_capture, cuStreamEndCapture, stream_handle, graph*)                                                          \
    X(instantiate_graph, cuGraphInstantiateWithFlags, graph_instance*, graph, unsigned long long)                      \
    X(launch_graph, cuGraphLaunch, graph_instance, stream_handle)                                                      \
    X(destroy_instance, cuGraphExecDestroy, graph_instance)                                                            \
    X(destroy_graph, cuGraphDestroy, graph)                                                                            \
    X(create_user_object, cuUserObjectCreate, user_object*, void*, host_function, unsigned, unsigned)                  \
    X(release_user_object, cuUserObjectRelease, user_object, unsigned)                                                 \
    X(retain_in_graph, cuGraphRetainUserObject, graph, user_object, unsigned, unsigned)                                \
    X(load_code, cuLibraryLoadData, library_handle*, void const*, unsigned*, void**, unsigned, unsigned*, void**,      \
      unsigned)                                                                                                        \
    X(unload_code, cuLibraryUnload, library_handle)                                                                    \
    X(module_of, cuLibraryGetModule, module_handle*, library_handle)                                                   \
    X(find_function, cuModuleGetFunction, function_handle*, module_handle, char const*)                                \
    X(set_function_attribute, cuFuncSetAttribute, function_handle, unsigned, int)                                      \
    X(function_attribute, cuFuncGetAttribute, int*, unsigned, function_handle)                                         \
    X(resident_blocks, cuOccupancyMaxActiveBlocksPerMultiprocessor, int*, function_handle, int, std::size_t)           \
    X(launch_kernel, cuLaunchKernel, function_handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,      \
      unsigned, stream_handle, void**, void**)                                                                         \
    X(launch_with_attributes, cuLaunchKernelEx, launch_configuration const*, function_handle, void**, void**)          \
    X(encode_tensor_map, cuTensorMapEncodeTiled, void*, unsigned, std::uint32_t, void*, std::uint64_t const*,          \
      std::uint64_t const*, std::uint32_t const*, std::uint32_t const*, unsigned, unsigned, unsigned, unsigned)        \
    X(create_event, cuEventCreate, event*, unsigned)                                                                   \
    X(destroy_event, cuEventDestroy_v2, event)                                                                         \
    X(record_event, cuEventRecord, event, stream_handle)                                                               \
    X(query_event, cuEventQuery, event)                                                                                \
    X(wait_for_event, cuEventSynchronize, event)                                                                       \
    X(elapsed_time, cuEventElapsedTime, float*, event, event)

struct api {
#define KERNELMILL_DECLARE(member, symbol, ...) result (*member)(__VA_ARGS__) = nullptr; // NOLINT(*-macro-parentheses)
    KERNELMILL_CUDA_FUNCTIONS(KERNELMILL_DECLARE)
#undef KERNELMILL_DECLARE
};

} // namespace kernelmill::detail::cuda
