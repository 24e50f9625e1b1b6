// A HIP graph, captured from a stream.
#pragma once

#include <kernelmill/runtime/driver.hpp>
#include <kernelmill/runtime/hip/context.hpp>

namespace kernelmill::detail {

/// Before 5.3, hipModuleLaunchKernel on a stream that is being captured runs at once, and is left out of the graph
/// (ROCm/hipamd, hip_module.cpp).
inline bool hip_captures_launches() {
    int version = 0;
    check_hip(hipRuntimeGetVersion(&version), "hipRuntimeGetVersion");
    return version >= 50'300'000;
}

[[noreturn]] inline void refuse_hip_capture() {
    fail("a graph needs HIP 5.3 or later; this one would leave kernels out");
}

/// For a runtime that does not capture launches.
inline void refuse_if_captured(hipStream_t queue) {
    hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
    unsigned long long capture = 0;
    if (queue != nullptr) {
        check_hip(hipStreamGetCaptureInfo(queue, &status, &capture), "hipStreamGetCaptureInfo");
    }
    if (status != hipStreamCaptureStatusNone) {
        refuse_hip_capture();
    }
}

class hip_capture final : public captured_graph {
public:
    explicit hip_capture(int index) : index_(index) {
        if (!hip_captures_launches()) {
            refuse_hip_capture();
        }
        hip_scope const scope(index_);
        check_hip(hipStreamCreateWithFlags(&queue_, hipStreamNonBlocking), "hipStreamCreateWithFlags");
        if (hipError_t const status = hipStreamBeginCapture(queue_, hipStreamCaptureModeThreadLocal);
            status != hipSuccess) {
            std::ignore = hipStreamDestroy(queue_);
            check_hip(status, "hipStreamBeginCapture");
        }
    }

    ~hip_capture() override {
        hip_scope const scope(index_, std::nothrow);
        if (is_capturing_ && hipStreamEndCapture(queue_, &graph_) != hipSuccess) {
            std::ignore = hipGetLastError();
        }
        if (instance_ != nullptr) {
            std::ignore = hipDeviceSynchronize();
            std::ignore = hipGraphExecDestroy(instance_);
        }
        if (graph_ != nullptr) {
            std::ignore = hipGraphDestroy(graph_);
        }
        std::ignore = hipStreamDestroy(queue_);
    }

    stream queue() const override { return queue_; }

    void finish() override {
        hip_scope const scope(index_);
        is_capturing_ = false;
        check_hip(hipStreamEndCapture(queue_, &graph_), "hipStreamEndCapture");
        check_hip(hipGraphInstantiate(&instance_, graph_, nullptr, nullptr, 0), "hipGraphInstantiate");
    }

    /// Unlike CUDA, HIP does not promise to order the launches of one graph on different streams. The default stream of
    /// each thread has the same handle.
    void replay(stream queue) const override {
        hip_scope const scope(index_);
        auto const user = std::pair{hip_stream(queue), std::this_thread::get_id()};
        if (std::exchange(last_user_, user).value_or(user) != user) {
            check_hip(hipDeviceSynchronize(), "hipDeviceSynchronize");
        }
        check_hip(hipGraphLaunch(instance_, hip_stream(queue)), "hipGraphLaunch");
    }

private:
    int index_;
    hipStream_t queue_ = nullptr;
    bool is_capturing_ = true;
    hipGraph_t graph_ = nullptr;
    hipGraphExec_t instance_ = nullptr;
    mutable std::optional<std::pair<hipStream_t, std::thread::id>> last_user_;
};

} // namespace kernelmill::detail
