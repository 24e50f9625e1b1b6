// A stand-in for the few HIP calls that the library makes, on the emulator. It shows that the library calls HIP as
// HIP's documentation and source ask, and nothing about a real GPU.
#pragma once

#include <kernelmill/emulator/code_object.hpp>

#include <hip/hip_runtime_api.h>

#include <functional>
#include <memory>
#include <string>

namespace kernelmill::test {

struct hip_stand_in {
    struct gpu {
        char const* name;
        char const* architecture;
        int compute_units = 0;
        int threads_on_unit = 2048;
        emulator::memory memory = {};
    };

    /// The first is one that no code is generated for, and the second one partition of eight.
    std::array<gpu, 3> gpus{{{"Integrated", "gfx1036"},
                             {"Stand-in MI300X", "gfx942:sramecc+:xnack-", 38},
                             {"Stand-in MI355X", "gfx950:sramecc+:xnack-", 256}}};
    /// Before 5.3, launches are not captured.
    int version = 60'200'000;
    /// The name of every call, in order.
    std::vector<std::string> calls;
    /// This call answers with `failure`.
    std::string failing;
    hipError_t failure = hipSuccess;
    hipStream_t last_stream = nullptr;
    /// While a stream is captured, in the global mode, its work goes to `graph` and does not run.
    hipStream_t captured = nullptr;
    /// Another stream in the same capture.
    hipStream_t joined = nullptr;
    unsigned long long capture_id = 1;
    std::vector<std::function<void()>> graph;
    /// Those that graphs have retained. Erasing one destroys it.
    std::vector<std::shared_ptr<void>> user_objects;
    bool capture_is_spoilt = false;
    /// While the GPU is busy, work goes to `queued` and does not run, unless it is on the latest non-blocking stream.
    bool is_busy = false;
    std::vector<std::function<void()>> queued;
    hipStream_t non_blocking = nullptr;
    /// Allocations, modules, streams and events.
    int live_objects = 0;
};

hip_stand_in& stand_in();

} // namespace kernelmill::test
