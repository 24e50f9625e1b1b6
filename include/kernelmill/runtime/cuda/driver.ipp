// Works in each device's primary context, the one that the CUDA runtime uses, so memory and streams can be shared.
#include <kernelmill/runtime/cuda/capture.hpp>
#include <kernelmill/runtime/cuda/driver.hpp>
#include <kernelmill/runtime/cuda/kernel.hpp>

#include <tuple>

namespace kernelmill::detail {
namespace cuda {

struct destroy_event {
    void operator()(event handle) const { library().destroy_event(handle); }
};
using owned_event = std::unique_ptr<opaque_event, destroy_event>;

inline owned_event make_event(unsigned flags = 0) {
    event handle = nullptr;
    check(library().create_event(&handle, flags), "cuEventCreate");
    return owned_event(handle);
}

class event_marker final : public stream_marker {
public:
    explicit event_marker(int device) : context_(device) {
        scope const current(context_);
        event_ = make_event(event_disable_timing);
    }

    void place(stream queue) noexcept override {
        scope const current(context_, std::nothrow);
        is_lost_ = library().record_event(event_.get(), queue.cuda()) != success;
    }

    bool is_passed() noexcept override {
        scope const current(context_, std::nothrow);
        outside_capture const allowed;
        return !is_lost_ && library().query_event(event_.get()) == success;
    }

private:
    primary_context context_;
    owned_event event_;
    bool is_lost_ = false;
};

struct capture {
    std::uint64_t id = 0;
    graph into = nullptr;
};

inline std::optional<capture> capture_of(stream_handle queue) {
    unsigned status = capture_status_none;
    capture found;
    check(library().capture_info(queue, &status, &found.id, &found.into, nullptr, nullptr), "cuStreamGetCaptureInfo");
    if (status != capture_status_none && status != capture_status_active) {
        fail("the stream is in a capture that an earlier error has invalidated");
    }
    return status == capture_status_active ? std::optional(found) : std::nullopt;
}

class event_stopwatch final : public stopwatch {
public:
    event_stopwatch(int device, stream_handle queue) : context_(device), queue_(queue) {
        scope const current(context_);
        end_ = make_event();
        start_ = make_event();
        check(library().record_event(start_.get(), queue_), "cuEventRecord");
    }

    double stop() override {
        scope const current(context_);
        float milliseconds = 0;
        check(library().record_event(end_.get(), queue_), "cuEventRecord");
        check(library().wait_for_event(end_.get()), "cuEventSynchronize");
        check(library().elapsed_time(&milliseconds, start_.get(), end_.get()), "cuEventElapsedTime");
        return milliseconds;
    }

private:
    primary_context context_;
    stream_handle queue_;
    owned_event start_;
    owned_event end_;
};

class gpu final : public driver {
public:
    gpu(int device, device_identity identity) : driver(std::move(identity)), device_(device), context_(device) {}

    std::uint64_t allocate(std::size_t bytes) override {
        scope const current(context_);
        outside_capture const allowed;
        address made = 0;
        check(library().allocate(&made, bytes), formatted("cuMemAlloc of {} bytes", bytes));
        return made;
    }

    void release(std::uint64_t first) noexcept override {
        scope const current(context_, std::nothrow);
        library().release(first);
    }

    /// With unified addressing, which every 64-bit process has, kernels use the host's pointer.
    std::shared_ptr<std::byte> allocate_on_host(std::size_t bytes) override {
        scope const current(context_);
        outside_capture const allowed;
        void* made = nullptr;
        check(library().allocate_on_host(&made, bytes), "cuMemAllocHost");
        return {static_cast<std::byte*>(made), [this, alive = shared_from_this()](std::byte* memory) {
                    scope const own(context_, std::nothrow);
                    library().release_on_host(memory);
                }};
    }

    void write(std::uint64_t first, std::span<std::byte const> source) override {
        scope const current(context_);
        synchronize();
        check(library().copy_to_device(first, source.data(), source.size()), "cuMemcpyHtoD");
        // From pageable memory, the copy may return before its transfer has ended.
        synchronize();
    }

    void read(std::uint64_t first, std::span<std::byte> destination) override {
        scope const current(context_);
        synchronize();
        check(library().copy_to_host(destination.data(), first, destination.size()), "cuMemcpyDtoH");
    }

    void clear(std::uint64_t first, std::size_t bytes, stream queue) override {
        scope const current(context_);
        check(library().set_bytes(first, 0, bytes, handle_of(queue)), "cuMemsetD8Async");
    }

    void clear_unused(std::uint64_t first, std::size_t bytes) override {
        scope const current(context_);
        outside_capture const allowed;
        stream_handle aside = nullptr;
        check(library().create_stream(&aside, stream_non_blocking), "cuStreamCreate");
        result const started = library().set_bytes(first, 0, bytes, aside);
        result const ended = library().wait_for_stream(aside);
        library().destroy_stream(aside);
        check(started, "cuMemsetD8Async");
        check(ended, "cuStreamSynchronize");
    }

    void synchronize() override {
        scope const current(context_);
        check(library().synchronize(), "cuCtxSynchronize");
    }

    std::unique_ptr<stopwatch> start_stopwatch(stream queue) override {
        return std::make_unique<event_stopwatch>(device_, handle_of(queue));
    }

    std::unique_ptr<captured_graph> start_capture() override { return std::make_unique<stream_capture>(device_); }

    stream_identity identify(stream queue) override {
        scope const current(context_);
        // cuStreamGetId would invalidate the stream's capture.
        if (std::optional<capture> const found = capture_of(handle_of(queue))) {
            return {0, found->id};
        }
        // cuStreamDestroy does not wait for the stream's work, but an id is unique for the life of the program.
        outside_capture const allowed;
        unsigned long long id = 0;
        check(library().stream_id(handle_of(queue), &id), "cuStreamGetId");
        return {id};
    }

    std::unique_ptr<stream_marker> make_marker() override { return std::make_unique<event_marker>(device_); }

    /// Instances and clones of a graph copy its references, and keep them until their launches end (CUDA C++
    /// Programming Guide, "CUDA User Objects").
    void give_to_graph(stream queue, std::shared_ptr<void> const& token) override {
        scope const current(context_);
        graph into = capture_of(handle_of(queue)).value_or(capture{}).into;
        auto copy = std::make_unique<std::shared_ptr<void>>(token);
        host_function const destroy = [](void* held) { delete static_cast<std::shared_ptr<void>*>(held); };
        user_object object = nullptr;
        check(library().create_user_object(&object, copy.get(), destroy, 1, user_object_no_destructor_sync),
              "cuUserObjectCreate");
        std::ignore = copy.release();
        result const retained = library().retain_in_graph(into, object, 1, graph_user_object_move);
        if (retained != success) {
            library().release_user_object(object, 1);
        }
        check(retained, "cuGraphRetainUserObject");
    }

    void run_outside_capture(std::function<void()> const& work) override {
        outside_capture const allowed;
        work();
    }

private:
    std::unique_ptr<loaded_kernel> build(kernel_source const& source) override {
        outside_capture const allowed;
        auto made = std::make_unique<kernel>(device_, source);
        made->find(source);
        return made;
    }

    int device_;
    primary_context context_;
};

} // namespace cuda

KERNELMILL_INLINE int count_cuda_devices() {
    // The first call opens the library, which a child must not find half done.
    fork_guard const whole;
    int count = 0;
    cuda::check(cuda::library().device_count(&count), "cuDeviceGetCount");
    return count;
}

KERNELMILL_INLINE target cuda_target(int capability, std::optional<target> wanted) {
    // The others have 99 KB for a workgroup.
    bool const has_large_lds =
        capability == 80 || capability == 87 || capability / 10 == 9 || capability / 10 == 10 || capability / 10 == 11;
    auto const runs = [&](target which) {
        return which == target::sm_90   ? capability == 90
               : which == target::sm_80 ? has_large_lds
               : which == target::sm_86 ? capability >= 80
                                        : (which == target::sm_89 || which == target::sm_120) && capability >= 89;
    };
    target const best = capability == 90   ? target::sm_90
                        : capability > 90  ? target::sm_120
                        : capability == 89 ? target::sm_89
                        : has_large_lds    ? target::sm_80
                                           : target::sm_86;
    if (!runs(wanted.value_or(best))) {
        fail("its compute capability is {}.{}, so code for {} does not run on it", capability / 10, capability % 10,
             wanted ? name_of(*wanted) : "sm_80 or any later target");
    }
    return wanted.value_or(best);
}

KERNELMILL_INLINE std::shared_ptr<driver> open_cuda(int index, std::optional<target> wanted) {
    cuda::api const& calls = cuda::library();
    int device = 0;
    int major = 0;
    int minor = 0;
    std::array<char, 256> product{};
    cuda::check(calls.device_get(&device, index), "cuDeviceGet");
    cuda::check(calls.device_name(product.data(), product.size() - 1, device), "cuDeviceGetName");
    cuda::check(calls.device_attribute(&major, cuda::attribute_compute_capability_major, device),
                "cuDeviceGetAttribute");
    cuda::check(calls.device_attribute(&minor, cuda::attribute_compute_capability_minor, device),
                "cuDeviceGetAttribute");
    int units = 0;
    cuda::check(calls.device_attribute(&units, cuda::attribute_multiprocessor_count, device), "cuDeviceGetAttribute");
    target const chosen = cuda_target(10 * major + minor, wanted);
    std::string const own = formatted("sm_{}{}", major, minor);
    return std::make_shared<cuda::gpu>(
        device, device_identity{wanted ? formatted("cuda:{}:{}", index, name_of(chosen)) : formatted("cuda:{}", index),
                                own == name_of(chosen)
                                    ? std::string(product.data())
                                    : formatted("{} ({}, with code for {})", product.data(), own, name_of(chosen)),
                                chosen, false, units, index});
}

} // namespace kernelmill::detail
