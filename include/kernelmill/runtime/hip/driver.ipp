// Uses only calls that HIP 5.2, 6 and 7 share, but for the user objects of 5.3. HIP 6 changed hipDeviceProp_t and
// renamed hipGetDeviceProperties in its header, so this is compiled against that of the runtime that it links, and
// declares nothing of HIP itself.
#include <kernelmill/runtime/assembling_driver.hpp>
#include <kernelmill/runtime/hip/capture.hpp>
#include <kernelmill/runtime/hip/driver.hpp>

#include <atomic>

namespace kernelmill::detail {

class hip_kernel final : public loaded_kernel {
public:
    hip_kernel(int index, std::string image) : index_(index), image_(std::move(image)) {
        hip_scope const scope(index_);
        check_hip(hipModuleLoadData(&module_, image_.data()), "hipModuleLoadData");
    }

    ~hip_kernel() override {
        hip_scope const scope(index_, std::nothrow);
        // A launch may still be running this code.
        std::ignore = hipDeviceSynchronize();
        std::ignore = hipModuleUnload(module_);
    }

    void find(std::string const& symbol) {
        hip_scope const scope(index_);
        check_hip(hipModuleGetFunction(&function_, module_, symbol.c_str()), "hipModuleGetFunction");
    }

    void start(launch& filled, stream queue) const override {
        hip_scope const scope(index_);
        if (!is_capturable_) {
            refuse_if_captured(hip_stream(queue));
        }
        std::size_t bytes = filled.argument_bytes;
        // The runtime takes these five in this order only.
        std::array<void*, 5> extra{HIP_LAUNCH_PARAM_BUFFER_POINTER, filled.arguments.data(),
                                   HIP_LAUNCH_PARAM_BUFFER_SIZE, &bytes, HIP_LAUNCH_PARAM_END};
        check_hip(hipModuleLaunchKernel(function_, filled.workgroups, 1, 1, filled.work_items, 1, 1,
                                        filled.dynamic_lds_bytes, hip_stream(queue), nullptr, extra.data()),
                  "hipModuleLaunchKernel");
    }

private:
    int index_;
    bool is_capturable_ = hip_captures_launches();
    /// HIP does not promise to copy it.
    std::string image_;
    hipModule_t module_ = nullptr;
    hipFunction_t function_ = nullptr;
};

class hip_stopwatch final : public stopwatch {
public:
    hip_stopwatch(int index, hipStream_t queue) : index_(index), queue_(queue) {
        hip_scope const scope(index_);
        end_ = make_event();
        start_ = make_event();
        check_hip(hipEventRecord(start_.get(), queue_), "hipEventRecord");
    }

    double stop() override {
        hip_scope const scope(index_);
        float milliseconds = 0;
        check_hip(hipEventRecord(end_.get(), queue_), "hipEventRecord");
        check_hip(hipEventSynchronize(end_.get()), "hipEventSynchronize");
        check_hip(hipEventElapsedTime(&milliseconds, start_.get(), end_.get()), "hipEventElapsedTime");
        return milliseconds;
    }

private:
    struct destroy_event {
        void operator()(hipEvent_t handle) const { std::ignore = hipEventDestroy(handle); }
    };
    using event = std::unique_ptr<std::remove_pointer_t<hipEvent_t>, destroy_event>;

    static event make_event() {
        hipEvent_t handle = nullptr;
        check_hip(hipEventCreate(&handle), "hipEventCreate");
        return event(handle);
    }

    int index_;
    hipStream_t queue_;
    event start_;
    event end_;
};

/// A word of the host's memory, which the stream writes. An event would not do: from HIP 6.2 on, hipEventQuery reads
/// the stream that the event was recorded on, which may be destroyed, and spoils its capture (ROCm/clr, hip_event.cpp).
class hip_marker final : public stream_marker {
public:
    explicit hip_marker(int index) : index_(index) {
        hip_scope const scope(index_);
        outside_hip_capture const allowed;
        check_hip(hipHostMalloc(&word_, sizeof(placed_), hipHostMallocCoherent), "hipHostMalloc");
        reached() = placed_;
    }

    ~hip_marker() override {
        hip_scope const scope(index_, std::nothrow);
        std::ignore = hipHostFree(word_);
    }

    void place(stream queue) noexcept override {
        hip_scope const scope(index_, std::nothrow);
        if (hipStreamWriteValue32(queue.hip(), word_, ++placed_, 0) != hipSuccess) {
            std::ignore = hipGetLastError();
        }
    }

    bool is_passed() noexcept override { return reached() == placed_; }

private:
    std::atomic_ref<std::uint32_t> reached() const { return std::atomic_ref(*static_cast<std::uint32_t*>(word_)); }

    int index_;
    void* word_ = nullptr;
    std::uint32_t placed_ = 0;
};

/// The first revision of gfx1250 is a processor of its own to ROCm, with its own number in the low byte of an ELF
/// header's flags. Of what is generated for gfx1250, it lacks only scales for blocks of 16 (ROCm's comgr, "HotSwap").
inline std::string image_for_strict_gfx1250(kernel_source const& source) {
    if (source.text.find("\tv_wmma_scale16_") != std::string::npos) {
        fail("gfx1250-strict has no matrix instruction with a scale for each 16 elements; use blocks of 32");
    }
    constexpr std::size_t flags_offset = 48;
    std::string image = source.image;
    image.at(flags_offset) = '\xeb';
    return image;
}

class hip_driver final : public assembling_driver {
public:
    hip_driver(int index, device_identity identity, bool is_strict)
        : assembling_driver(std::move(identity)), index_(index), is_strict_(is_strict) {}

    std::uint64_t allocate(std::size_t bytes) override {
        hip_scope const scope(index_);
        outside_hip_capture const allowed;
        void* pointer = nullptr;
        check_hip(hipMalloc(&pointer, bytes), fmt::format("hipMalloc of {} bytes", bytes));
        return reinterpret_cast<std::uint64_t>(pointer);
    }

    void release(std::uint64_t address) noexcept override {
        hip_scope const scope(index_, std::nothrow);
        std::ignore = hipFree(hip_pointer(address));
    }

    void write(std::uint64_t address, std::span<std::byte const> source) override {
        copy(hip_pointer(address), source.data(), source.size(), hipMemcpyHostToDevice);
    }

    void read(std::uint64_t address, std::span<std::byte> destination) override {
        copy(destination.data(), hip_pointer(address), destination.size(), hipMemcpyDeviceToHost);
    }

    void clear(std::uint64_t address, std::size_t bytes, stream queue) override {
        hip_scope const scope(index_);
        check_hip(hipMemsetAsync(hip_pointer(address), 0, bytes, hip_stream(queue)), "hipMemsetAsync");
    }

    void clear_unused(std::uint64_t address, std::size_t bytes) override {
        hip_scope const scope(index_);
        outside_hip_capture const allowed;
        hipStream_t aside = nullptr;
        check_hip(hipStreamCreateWithFlags(&aside, hipStreamNonBlocking), "hipStreamCreateWithFlags");
        hipError_t const started = hipMemsetAsync(hip_pointer(address), 0, bytes, aside);
        hipError_t const ended = hipStreamSynchronize(aside);
        std::ignore = hipStreamDestroy(aside);
        check_hip(started, "hipMemsetAsync");
        check_hip(ended, "hipStreamSynchronize");
    }

    void synchronize() override {
        hip_scope const scope(index_);
        check_hip(hipDeviceSynchronize(), "hipDeviceSynchronize");
    }

    std::unique_ptr<stopwatch> start_stopwatch(stream queue) override {
        return std::make_unique<hip_stopwatch>(index_, hip_stream(queue));
    }

    std::unique_ptr<captured_graph> start_capture() override { return std::make_unique<hip_capture>(index_); }

    /// A handle is the address of an object that is freed only after its last work (ROCm/clr, HostQueue::terminate).
    stream_identity identify(stream queue) override {
        hip_scope const scope(index_);
        hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
        unsigned long long capture = 0;
        check_hip(hipStreamGetCaptureInfo(hip_stream(queue), &status, &capture), "hipStreamGetCaptureInfo");
        if (status == hipStreamCaptureStatusInvalidated) {
            fail("the stream is in a capture that an earlier error has invalidated");
        }
        return status == hipStreamCaptureStatusActive ? stream_identity{0, capture} : stream_identity{};
    }

    std::unique_ptr<stream_marker> make_marker() override { return std::make_unique<hip_marker>(index_); }

#if HIP_VERSION >= 50300000
    void give_to_graph(stream queue, std::shared_ptr<void> const& token) override {
        hip_scope const scope(index_);
        hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
        unsigned long long capture = 0;
        hipGraph_t graph = nullptr;
        check_hip(hipStreamGetCaptureInfo_v2(hip_stream(queue), &status, &capture, &graph, nullptr, nullptr),
                  "hipStreamGetCaptureInfo_v2");
        auto copy = std::make_unique<std::shared_ptr<void>>(token);
        hipHostFn_t const destroy = [](void* held) { delete static_cast<std::shared_ptr<void>*>(held); };
        hipUserObject_t object = nullptr;
        check_hip(hipUserObjectCreate(&object, copy.get(), destroy, 1, hipUserObjectNoDestructorSync),
                  "hipUserObjectCreate");
        std::ignore = copy.release();
        hipError_t const retained = hipGraphRetainUserObject(graph, object, 1, hipGraphUserObjectMove);
        if (retained != hipSuccess) {
            std::ignore = hipUserObjectRelease(object, 1);
        }
        check_hip(retained, "hipGraphRetainUserObject");
    }
#else
    /// For a later runtime than these headers, which cannot tell when a graph is destroyed.
    void give_to_graph(stream /*queue*/, std::shared_ptr<void> const& token) override {
        std::scoped_lock const lock(keeping_);
        kept_for_graphs_.push_back(token);
    }
#endif

    void run_outside_capture(std::function<void()> const& work) override {
        outside_hip_capture const allowed;
        work();
    }

private:
    /// hipMemcpy is not ordered with non-blocking streams, before it or after.
    void copy(void* destination, void const* source, std::size_t bytes, hipMemcpyKind direction) {
        hip_scope const scope(index_);
        synchronize();
        check_hip(hipMemcpy(destination, source, bytes, direction), "hipMemcpy");
        synchronize();
    }

    std::unique_ptr<loaded_kernel> build(kernel_source const& source) override {
        outside_hip_capture const allowed;
        auto kernel =
            std::make_unique<hip_kernel>(index_, is_strict_ ? image_for_strict_gfx1250(source) : source.image);
        kernel->find(source.symbol);
        return kernel;
    }

    int index_;
    bool is_strict_;
#if HIP_VERSION < 50300000
    brief_mutex keeping_;
    lean_vector<std::shared_ptr<void>> kept_for_graphs_;
#endif
};

KERNELMILL_INLINE int count_hip_devices() {
    int count = 0;
    hipError_t const status = hipGetDeviceCount(&count);
    if (status == hipErrorNoDevice) {
        fail("the HIP runtime finds no AMD GPU (hipErrorNoDevice)");
    }
    check_hip(status, "hipGetDeviceCount");
    return count;
}

KERNELMILL_INLINE std::shared_ptr<driver> open_hip(int index) {
    hipDeviceProp_t properties{};
    check_hip(hipGetDeviceProperties(&properties, index), "hipGetDeviceProperties");
    target const gpu = parse_target(properties.gcnArchName);
    // On RDNA, HIP counts WGPs unless GPU_ENABLE_WGP_MODE is 0, and then doubles a unit's 1024 threads (rocdevice.cpp).
    generation const family = describe(gpu).amd_generation;
    bool const counts_pairs =
        family >= generation::rdna3 && family <= generation::rdna4 && properties.maxThreadsPerMultiProcessor > 1024;
    int const units = properties.multiProcessorCount * (counts_pairs ? 2 : 1);
    return std::make_shared<hip_driver>(
        index, device_identity{fmt::format("hip:{}", index), properties.name, gpu, false, units, index},
        std::string_view(properties.gcnArchName).starts_with("gfx1250-strict"));
}

} // namespace kernelmill::detail
