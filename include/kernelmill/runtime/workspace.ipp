#include <kernelmill/runtime/workspace.hpp>

#include <algorithm>
#include <atomic>

namespace kernelmill::detail {

KERNELMILL_INLINE void workspace::reserve(driver& owner, std::size_t bytes, std::size_t step_count) {
    if (std::size_t const held = blocks_.empty() ? 0 : blocks_.back().size(); bytes > held) {
        // Growing by half at least keeps the outgrown blocks within twice the current one.
        blocks_.emplace_back(owner.shared_from_this(), std::max(bytes, held + held / 2), stored_bits<std::byte>);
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

KERNELMILL_INLINE workspace& workspace_pool::of(stream queue) {
    auto const handle = reinterpret_cast<std::uintptr_t>(queue.hip()) | reinterpret_cast<std::uintptr_t>(queue.cuda());
    std::pair const user{handle, handle == per_thread_stream ? number_of_this_thread() : 0};
    std::scoped_lock const lock(mutex_);
    auto const found = std::ranges::find_if(
        entries_, [&](entry const& next) { return !next.stream_and_thread || next.stream_and_thread == user; });
    entry& chosen = found != entries_.end() ? *found : entries_.emplace_back();
    chosen.stream_and_thread = user;
    return chosen.held;
}

KERNELMILL_INLINE void workspace_pool::reserve_all(driver& owner, std::size_t bytes, std::size_t step_count) {
    std::scoped_lock const lock(mutex_);
    if (entries_.empty()) {
        entries_.emplace_back();
    }
    for (entry& next : entries_) {
        std::scoped_lock const use(next.held.in_use);
        next.held.reserve(owner, bytes, step_count);
    }
}

} // namespace kernelmill::detail
