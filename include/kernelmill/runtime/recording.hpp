// Calls that are recorded once, as a HIP or CUDA graph, and replayed for the host's cost of one launch.
#pragma once

#include <kernelmill/runtime/device.hpp>
#include <kernelmill/support/callback.hpp>

namespace kernelmill {

/// A handle: copies share the graph. It keeps its device, kernels and workspaces alive, but not the memory of any view.
class recording {
public:
    /// Not for users, who call `record`.
    KERNELMILL_INLINE recording(device const& where, detail::function_ref<void(stream)> calls);

    /// Queues the calls again, with the views and scalars that they had. Replays of one recording run one after
    /// another; with HIP, one from another stream or thread than the last waits for the device.
    KERNELMILL_INLINE void replay(stream queue = {}) const;

private:
    struct contents;

    std::shared_ptr<contents> contents_;
};

/// Records what `calls` puts on the stream that it is given, and runs none of it. If it throws, nothing is recorded.
template <std::invocable<stream> Calls>
recording record(device const& where, Calls const& calls) {
    return {where, [&](stream queue) { calls(queue); }};
}

} // namespace kernelmill

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/runtime/recording.ipp>
#endif
