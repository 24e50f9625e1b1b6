// HIP's errors and handles, and the device and mode in which a thread calls it.
#pragma once

#include <kernelmill/runtime/stream.hpp>
#include <kernelmill/support/error.hpp>

#include <hip/hip_runtime_api.h>

#include <new>
#include <tuple>

namespace kernelmill::detail {

inline void check_hip(hipError_t status, std::string_view call) {
    if (status != hipSuccess) {
        // HIP 7 keeps an error until it is read, and the program's next check would take it for its own.
        std::ignore = hipGetLastError();
        fail("{} answered {}", call, hipGetErrorName(status));
    }
}

inline void* hip_pointer(std::uint64_t address) {
    return reinterpret_cast<void*>(address); // NOLINT(performance-no-int-to-ptr)
}

inline hipStream_t hip_stream(stream queue) {
    if (queue.cuda() != nullptr) {
        fail("a HIP device was given a CUDA stream");
    }
    return queue.hip();
}

/// Makes a device this thread's current one, and puts the caller's back.
class hip_scope {
public:
    hip_scope(int index, std::nothrow_t) noexcept {
        status_ = hipGetDevice(&previous_);
        if (status_ == hipSuccess && previous_ != index) {
            status_ = hipSetDevice(index);
            changed_ = status_ == hipSuccess;
        }
    }
    explicit hip_scope(int index) : hip_scope(index, std::nothrow) { check_hip(status_, "hipSetDevice"); }
    hip_scope(hip_scope const&) = delete;
    hip_scope& operator=(hip_scope const&) = delete;
    ~hip_scope() {
        if (changed_) {
            std::ignore = hipSetDevice(previous_);
        }
    }

private:
    hipError_t status_ = hipSuccess;
    int previous_ = 0;
    bool changed_ = false;
};

/// Lets this thread allocate, and wait for other streams, while a graph is being captured. A call in it may need a
/// workspace, or new code. hipDeviceSynchronize and hipMemcpy spoil a capture in any mode (ROCm/clr, hip_internal.hpp).
class outside_hip_capture {
public:
    outside_hip_capture() {
        check_hip(hipThreadExchangeStreamCaptureMode(&mode_), "hipThreadExchangeStreamCaptureMode");
    }
    outside_hip_capture(outside_hip_capture const&) = delete;
    outside_hip_capture& operator=(outside_hip_capture const&) = delete;
    ~outside_hip_capture() { std::ignore = hipThreadExchangeStreamCaptureMode(&mode_); }

private:
    hipStreamCaptureMode mode_ = hipStreamCaptureModeRelaxed;
};

} // namespace kernelmill::detail
