// Refuses what ROCm's runtime refuses: see hip_module.cpp in ROCm/clr and, for captures, hip_internal.hpp and
// hip_stream.cpp.
#include "stand_in.hpp"

#include <elf.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <list>
#include <mutex>
#include <utility>

namespace km = kernelmill;
using km::test::stand_in;

km::test::hip_stand_in& km::test::stand_in() {
    static hip_stand_in state;
    return state;
}

namespace {

thread_local int current = 0;
/// As in HIP 7, it stays until it is read.
thread_local hipError_t last_error = hipSuccess;
thread_local hipStreamCaptureMode capture_mode = hipStreamCaptureModeGlobal;

using work_list = std::vector<std::function<void()>>;

struct loaded_module;
struct found_function {
    loaded_module const* owner;
    std::string symbol;
};

struct loaded_module {
    int device;
    km::emulator::code_object object;
    std::list<found_function> functions = {};
};

/// Time passes by one millisecond with each launch.
struct recorded_event {
    std::ptrdiff_t launches = -1;
};

km::emulator::memory& memory() { return stand_in().gpus.at(current).memory; }

std::recursive_mutex one_call_at_a_time;

/// `body` returns whether its arguments were valid.
hipError_t answer(char const* call, auto body, hipError_t refusal = hipErrorInvalidValue) {
    std::scoped_lock const lock(one_call_at_a_time);
    stand_in().calls.emplace_back(call);
    if (stand_in().failing == call) {
        return last_error = stand_in().failure;
    }
    try {
        return body() ? hipSuccess : refusal;
    } catch (km::error const& reason) {
        std::printf("%s: %s\n", call, reason.what());
        return refusal;
    }
}

/// For a call that spoils a capture, unless it is one that the relaxed mode `allows`, and this thread is in that mode.
hipError_t answer_outside_capture(char const* call, bool allows, auto body) {
    if (stand_in().captured == nullptr || (allows && capture_mode == hipStreamCaptureModeRelaxed)) {
        return answer(call, body);
    }
    stand_in().capture_is_spoilt = true;
    return last_error = answer(call, [] { return false; }, hipErrorStreamCaptureUnsupported);
}

bool is_captured(hipStream_t stream) {
    return stream != nullptr && (stream == stand_in().captured || stream == stand_in().joined);
}

bool enqueue(hipStream_t stream, std::function<void()> const& work) {
    stand_in().last_stream = stream;
    if (is_captured(stream)) {
        stand_in().graph.push_back(work);
    } else if (stand_in().is_busy && stream != stand_in().non_blocking) {
        stand_in().queued.push_back(work);
    } else {
        work();
    }
    return true;
}

/// HIP is given no length. The linker puts the section headers last.
std::span<std::byte const> whole_image(void const* image) {
    Elf64_Ehdr header{};
    std::memcpy(&header, image, sizeof(header));
    return {static_cast<std::byte const*>(image), header.e_shoff + std::size_t{header.e_shnum} * header.e_shentsize};
}

bool counted(int change) {
    stand_in().live_objects += change;
    return true;
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming, performance-no-int-to-ptr)

hipError_t hipGetLastError() { return std::exchange(last_error, hipSuccess); }

hipError_t hipRuntimeGetVersion(int* version) {
    return answer("hipRuntimeGetVersion", [&] { return (*version = stand_in().version) > 0; });
}

hipError_t hipGetDeviceCount(int* count) {
    return answer("hipGetDeviceCount", [&] { return (*count = static_cast<int>(stand_in().gpus.size())) > 0; });
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int index) {
    return answer("hipGetDeviceProperties", [&] {
        std::snprintf(properties->name, sizeof(properties->name), "%s", stand_in().gpus.at(index).name);
        std::snprintf(properties->gcnArchName, sizeof(properties->gcnArchName), "%s",
                      stand_in().gpus.at(index).architecture);
        properties->multiProcessorCount = stand_in().gpus.at(index).compute_units;
        properties->maxThreadsPerMultiProcessor = stand_in().gpus.at(index).threads_on_unit;
        return true;
    });
}

hipError_t hipGetDevice(int* index) {
    return answer("hipGetDevice", [&] { return (*index = current) >= 0; });
}

hipError_t hipSetDevice(int index) {
    return answer("hipSetDevice", [&] { return (current = index) >= 0; });
}

hipError_t hipDeviceSynchronize() {
    return answer_outside_capture("hipDeviceSynchronize", false, [] { return true; });
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
    return answer("hipThreadExchangeStreamCaptureMode", [&] {
        std::swap(*mode, capture_mode);
        return true;
    });
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
    return answer("hipStreamCreateWithFlags", [&] {
        *stream = reinterpret_cast<hipStream_t>(new unsigned(flags));
        if (flags == hipStreamNonBlocking) {
            stand_in().non_blocking = *stream;
        }
        return counted(1);
    });
}

hipError_t hipStreamCreate(hipStream_t* stream) { return hipStreamCreateWithFlags(stream, hipStreamDefault); }

hipError_t hipStreamSynchronize(hipStream_t stream) {
    return answer_outside_capture("hipStreamSynchronize", stream != stand_in().captured,
                                  [&] { return stream == stand_in().last_stream; });
}

hipError_t hipStreamDestroy(hipStream_t stream) {
    return answer("hipStreamDestroy", [&] {
        delete reinterpret_cast<unsigned*>(stream);
        return counted(-1);
    });
}

hipError_t hipStreamGetCaptureInfo(hipStream_t stream, hipStreamCaptureStatus* status, unsigned long long* id) {
    return answer("hipStreamGetCaptureInfo", [&] {
        *status = is_captured(stream) ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone;
        if (is_captured(stream)) {
            *id = stand_in().capture_id;
        }
        return true;
    });
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode /*mode*/) {
    return answer("hipStreamBeginCapture", [&] {
        ++stand_in().capture_id;
        stand_in().capture_is_spoilt = false;
        return stream != nullptr && std::exchange(stand_in().captured, stream) == nullptr;
    });
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
    bool const was_captured = std::exchange(stand_in().captured, nullptr) == stream;
    work_list work = std::exchange(stand_in().graph, {});
    return answer("hipStreamEndCapture", [&] {
        bool const is_whole = was_captured && !stand_in().capture_is_spoilt;
        *graph = is_whole ? reinterpret_cast<hipGraph_t>(new work_list(std::move(work))) : nullptr;
        return is_whole && counted(1);
    });
}

hipError_t hipGraphInstantiate(hipGraphExec_t* instance, hipGraph_t graph, hipGraphNode_t* /*failed*/, char* /*log*/,
                               std::size_t /*bytes*/) {
    return answer("hipGraphInstantiate", [&] {
        *instance = reinterpret_cast<hipGraphExec_t>(new work_list(*reinterpret_cast<work_list*>(graph)));
        return counted(1);
    });
}

hipError_t hipGraphLaunch(hipGraphExec_t instance, hipStream_t stream) {
    return answer("hipGraphLaunch", [&] {
        return std::ranges::all_of(*reinterpret_cast<work_list*>(instance),
                                   [&](auto const& work) { return enqueue(stream, work); });
    });
}

hipError_t hipGraphExecDestroy(hipGraphExec_t instance) {
    return answer("hipGraphExecDestroy", [&] {
        delete reinterpret_cast<work_list*>(instance);
        return counted(-1);
    });
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
    return answer("hipGraphDestroy", [&] {
        delete reinterpret_cast<work_list*>(graph);
        return counted(-1);
    });
}

#if HIP_VERSION >= 50300000

hipError_t hipStreamGetCaptureInfo_v2(hipStream_t stream, hipStreamCaptureStatus* status, unsigned long long* id,
                                      hipGraph_t* graph, hipGraphNode_t const** /*dependencies*/,
                                      std::size_t* /*count*/) {
    *graph = is_captured(stream) ? reinterpret_cast<hipGraph_t>(&stand_in().graph) : nullptr;
    return hipStreamGetCaptureInfo(stream, status, id);
}

hipError_t hipUserObjectCreate(hipUserObject_t* object, void* held, hipHostFn_t destroy, unsigned references,
                               unsigned flags) {
    return answer("hipUserObjectCreate", [&] {
        *object = reinterpret_cast<hipUserObject_t>(new std::shared_ptr<void>(held, destroy));
        return references == 1 && flags == hipUserObjectNoDestructorSync && counted(1);
    });
}

hipError_t hipUserObjectRelease(hipUserObject_t object, unsigned references) {
    return answer("hipUserObjectRelease", [&] {
        delete reinterpret_cast<std::shared_ptr<void>*>(object);
        return references == 1 && counted(-1);
    });
}

hipError_t hipGraphRetainUserObject(hipGraph_t graph, hipUserObject_t object, unsigned references, unsigned flags) {
    return answer("hipGraphRetainUserObject", [&] {
        stand_in().user_objects.push_back(*reinterpret_cast<std::shared_ptr<void>*>(object));
        return graph != nullptr &&
               (flags != hipGraphUserObjectMove || hipUserObjectRelease(object, references) == hipSuccess);
    });
}

#endif

hipError_t hipStreamWriteValue32(hipStream_t stream, void* word, std::uint32_t value, unsigned /*flags*/) {
    return answer("hipStreamWriteValue32",
                  [&] { return enqueue(stream, [=] { *static_cast<std::uint32_t*>(word) = value; }); });
}

hipError_t hipHostMalloc(void** pointer, std::size_t bytes, unsigned /*flags*/) {
    return answer_outside_capture("hipHostMalloc", true, [&] {
        *pointer = operator new(bytes);
        return counted(1);
    });
}

hipError_t hipHostFree(void* pointer) {
    return answer_outside_capture("hipHostFree", true, [&] {
        operator delete(pointer);
        return counted(-1);
    });
}

hipError_t hipMalloc(void** pointer, std::size_t bytes) {
    return answer_outside_capture("hipMalloc", true, [&] {
        *pointer = reinterpret_cast<void*>(memory().allocate(bytes));
        return counted(1);
    });
}

hipError_t hipFree(void* pointer) {
    return answer_outside_capture("hipFree", true, [&] {
        memory().free(reinterpret_cast<std::uint64_t>(pointer));
        return counted(-1);
    });
}

hipError_t hipMemcpy(void* to, void const* from, std::size_t bytes, hipMemcpyKind kind) {
    return answer_outside_capture("hipMemcpy", false, [&] {
        if (kind == hipMemcpyHostToDevice) {
            memory().write(reinterpret_cast<std::uint64_t>(to), {static_cast<std::byte const*>(from), bytes});
        } else {
            memory().read(reinterpret_cast<std::uint64_t>(from), {static_cast<std::byte*>(to), bytes});
        }
        return true;
    });
}

hipError_t hipMemsetAsync(void* to, int value, std::size_t bytes, hipStream_t stream) {
    return answer("hipMemsetAsync", [&] {
        return enqueue(stream, [=, held = &memory()] {
            std::vector const piece(std::min<std::size_t>(bytes, 1U << 16U), static_cast<std::byte>(value));
            for (std::size_t done = 0; done < bytes; done += piece.size()) {
                held->write(reinterpret_cast<std::uint64_t>(to) + done,
                            std::span(piece).first(std::min(piece.size(), bytes - done)));
            }
        });
    });
}

hipError_t hipModuleLoadData(hipModule_t* handle, void const* image) {
    auto const load = [&] {
        km::emulator::code_object const object(memory(), whole_image(image));
        std::string_view const architecture = stand_in().gpus.at(current).architecture;
        bool const is_strict = (static_cast<Elf64_Ehdr const*>(image)->e_flags & 0xffU) == 0xeb;
        if (!architecture.starts_with(object.processor()) || is_strict != architecture.ends_with("-strict")) {
            return false;
        }
        *handle = reinterpret_cast<hipModule_t>(new loaded_module{current, object});
        return counted(1);
    };
    return answer("hipModuleLoadData", load, hipErrorNoBinaryForGpu);
}

hipError_t hipModuleUnload(hipModule_t handle) {
    return answer("hipModuleUnload", [&] {
        delete reinterpret_cast<loaded_module*>(handle);
        return counted(-1);
    });
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t handle, char const* symbol) {
    auto const find = [&] {
        auto* const owner = reinterpret_cast<loaded_module*>(handle);
        *function = reinterpret_cast<hipFunction_t>(&owner->functions.emplace_back(found_function{owner, symbol}));
        return std::ranges::count(owner->object.kernels(), symbol) == 1;
    };
    return answer("hipModuleGetFunction", find, hipErrorNotFound);
}

hipError_t hipModuleLaunchKernel(hipFunction_t handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                 hipStream_t stream, void** parameters, void** extra) {
    return answer("hipModuleLaunchKernel", [&] {
        auto const* const function = reinterpret_cast<found_function const*>(handle);
        if (function->owner->device != current || parameters != nullptr || grid_x == 0 ||
            extra[0] != HIP_LAUNCH_PARAM_BUFFER_POINTER || extra[2] != HIP_LAUNCH_PARAM_BUFFER_SIZE ||
            extra[4] != HIP_LAUNCH_PARAM_END) {
            return false;
        }
        auto const* const first = static_cast<std::byte const*>(extra[1]);
        bool const escapes = is_captured(stream) && stand_in().version < 50'300'000;
        return enqueue(escapes ? nullptr : stream,
                       [=, arguments = std::vector(first, first + *static_cast<std::size_t*>(extra[3]))] {
                           function->owner->object.launch(
                               function->symbol, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes},
                               arguments);
                       });
    });
}

hipError_t hipEventCreate(hipEvent_t* event) {
    return answer("hipEventCreate", [&] {
        *event = reinterpret_cast<hipEvent_t>(new recorded_event);
        return counted(1);
    });
}

hipError_t hipEventDestroy(hipEvent_t event) {
    return answer("hipEventDestroy", [&] {
        delete reinterpret_cast<recorded_event*>(event);
        return counted(-1);
    });
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t) {
    return answer("hipEventRecord", [&] {
        reinterpret_cast<recorded_event*>(event)->launches =
            std::ranges::count(stand_in().calls, "hipModuleLaunchKernel");
        return true;
    });
}

hipError_t hipEventSynchronize(hipEvent_t event) {
    return answer("hipEventSynchronize", [&] { return reinterpret_cast<recorded_event*>(event)->launches >= 0; });
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end) {
    return answer("hipEventElapsedTime", [&] {
        std::ptrdiff_t const before = reinterpret_cast<recorded_event*>(start)->launches;
        *milliseconds = static_cast<float>(reinterpret_cast<recorded_event*>(end)->launches - before);
        return before >= 0;
    });
}

// NOLINTEND(readability-identifier-naming, performance-no-int-to-ptr)
