#include <kernelmill/runtime/workspace.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>
#include <atomic>

namespace kernelmill::detail {

KERNELMILL_INLINE void workspace::reserve(driver& owner, workspace_need need, std::size_t step_count) {
    if (need.counter_bytes > held_.counter_bytes || need.other_bytes > held_.other_bytes) {
        // Growing by half at least keeps the outgrown blocks within twice the current one.
        std::size_t const usual_counter_bytes = 1U << 14U;
        std::size_t const counters = need.counter_bytes > held_.counter_bytes
                                         ? std::max(2 * need.counter_bytes, usual_counter_bytes)
                                         : held_.counter_bytes;
        workspace_need const grown{counters, std::max(need.other_bytes, held_.other_bytes + held_.other_bytes / 2)};
        device_memory block(owner.shared_from_this(), grown.counter_bytes + grown.other_bytes, stored_bits<std::byte>);
        if (counters != 0) {
            owner.clear_unused(block.address(), counters);
        }
        blocks_.push_back(std::move(block));
        held_ = grown;
    }
    steps.resize(std::max(steps.size(), step_count));
}

/// CU_STREAM_PER_THREAD in cuda.h and hipStreamPerThread in hip_runtime_api.h: another stream in each thread.
inline constexpr std::uintptr_t per_thread_stream = 2;

/// Unlike a std::thread::id, it does not pass to a new thread while the old one's launches still run.
inline std::uint64_t number_of_this_thread() {
    static std::atomic<std::uint64_t> threads = 0;
    thread_local std::uint64_t const number = ++threads;
    return number;
}

KERNELMILL_INLINE stream_key key_of(stream queue) {
    auto const handle = reinterpret_cast<std::uintptr_t>(queue.hip()) | reinterpret_cast<std::uintptr_t>(queue.cuda());
    return {handle, handle == per_thread_stream ? number_of_this_thread() : 0};
}

KERNELMILL_INLINE workspace& workspace_pool::of(stream queue) {
    stream_key const user = key_of(queue);
    std::scoped_lock const lock(mutex_);
    auto const found = ranges::find_if(
        entries_, [&](entry const& next) { return !next.stream_and_thread || next.stream_and_thread == user; });
    entry& chosen = found != entries_.end() ? *found : entries_.emplace_back();
    chosen.stream_and_thread = user;
    return chosen.held;
}

KERNELMILL_INLINE void workspace_pool::reserve_all(driver& owner, workspace_need need, std::size_t step_count) {
    std::scoped_lock const lock(mutex_);
    if (entries_.empty()) {
        entries_.emplace_back();
    }
    for (entry& next : entries_) {
        std::scoped_lock const use(next.held.in_use);
        next.held.reserve(owner, need, step_count);
    }
}

} // namespace kernelmill::detail
