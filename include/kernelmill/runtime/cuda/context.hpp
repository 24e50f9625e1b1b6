// The NVIDIA driver's library, its errors, and the context in which a thread calls it.
#pragma once

#include <kernelmill/runtime/cuda/api.hpp>
#include <kernelmill/support/error.hpp>

#include <dlfcn.h>

#include <new>

namespace kernelmill::detail::cuda {

inline std::string explain(api const& calls, result status) {
    char const* name = nullptr;
    char const* meaning = nullptr;
    if (calls.error_name(status, &name) != success || calls.error_string(status, &meaning) != success) {
        return formatted("error {}", status);
    }
    return formatted("{} ({})", name, meaning);
}

inline api open_library() {
    // Never closed: the driver's threads outlive every context.
    void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) {
        fail("the NVIDIA driver is not installed ({})", dlerror());
    }
    api calls;
    auto const find = [&]<class Function>(Function*& slot, char const* symbol) {
        slot = reinterpret_cast<Function*>(dlsym(library, symbol));
        if (slot == nullptr) {
            fail("the NVIDIA driver lacks {}; one for CUDA 12 or later is needed", symbol);
        }
    };
#define KERNELMILL_FIND(member, symbol, ...) find(calls.member, #symbol);
    KERNELMILL_CUDA_FUNCTIONS(KERNELMILL_FIND)
#undef KERNELMILL_FIND
    if (result const status = calls.init(0); status != success) {
        fail("cuInit answered {}", explain(calls, status));
    }
    return calls;
}

inline api const& library() {
    static api const calls = open_library();
    return calls;
}

inline void check(result status, std::string_view call) {
    if (status != success) {
        fail("{} answered {}", call, explain(library(), status));
    }
}

inline stream_handle handle_of(stream queue) {
    if (queue.hip() != nullptr) {
        fail("a CUDA device was given a HIP stream");
    }
    return queue.cuda();
}

/// One reference to a device's primary context.
class primary_context {
public:
    explicit primary_context(int device) : device_(device) {
        check(library().retain_context(&handle_, device), "cuDevicePrimaryCtxRetain");
    }
    primary_context(primary_context const&) = delete;
    primary_context& operator=(primary_context const&) = delete;
    ~primary_context() { library().release_context(device_); }

    context handle() const { return handle_; }

private:
    int device_;
    context handle_ = nullptr;
};

/// Makes a context this thread's current one, and puts the caller's back.
class scope {
public:
    scope(primary_context const& wanted, std::nothrow_t) noexcept {
        if (context current = nullptr; library().current_context(&current) != success || current != wanted.handle()) {
            status_ = library().push_context(wanted.handle());
            pushed_ = status_ == success;
        }
    }
    explicit scope(primary_context const& wanted) : scope(wanted, std::nothrow) { check(status_, "cuCtxPushCurrent"); }
    scope(scope const&) = delete;
    scope& operator=(scope const&) = delete;
    ~scope() {
        if (context popped = nullptr; pushed_) {
            library().pop_context(&popped);
        }
    }

private:
    result status_ = success;
    bool pushed_ = false;
};

/// Lets this thread allocate, and wait for other streams, while a graph is being captured. A call in it may
/// need a workspace, or new code.
class outside_capture {
public:
    outside_capture() { library().exchange_capture_mode(&mode_); }
    outside_capture(outside_capture const&) = delete;
    outside_capture& operator=(outside_capture const&) = delete;
    ~outside_capture() { library().exchange_capture_mode(&mode_); }

private:
    unsigned mode_ = capture_mode_relaxed;
};

} // namespace kernelmill::detail::cuda
