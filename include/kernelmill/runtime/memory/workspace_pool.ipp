#include <kernelmill/runtime/memory/workspace_pool.hpp>
#include <kernelmill/support/ranges.hpp>

#include <mutex>

namespace kernelmill::detail {

/// Unlike a std::thread::id, it does not pass to a new thread while the old one's launches still run.
inline std::uint64_t number_of_this_thread() {
    static std::atomic<std::uint64_t> threads = 0;
    thread_local std::uint64_t const number = ++threads;
    return number;
}

inline workspace_user user_of(stream queue, driver& owner) {
    // CU_STREAM_LEGACY and CU_STREAM_PER_THREAD in cuda.h; hipStreamLegacy and hipStreamPerThread in hip_runtime_api.h.
    std::uintptr_t const legacy = 1;
    std::uintptr_t const per_thread = 2;
    auto const handle = reinterpret_cast<std::uintptr_t>(queue.hip()) | reinterpret_cast<std::uintptr_t>(queue.cuda());
    // The default stream is never captured or destroyed.
    return {handle, handle == per_thread ? number_of_this_thread() : 0,
            handle <= legacy ? stream_identity{} : owner.identify(queue)};
}

KERNELMILL_INLINE workspace_pool::lease::lease(workspace_pool& pool, stream queue)
    : owner_(pool.owner_), queue_(queue), entry_(pool.take(queue)) {
    entry_.in_use.lock();
}

KERNELMILL_INLINE workspace_pool::lease::~lease() {
    if (has_work_) {
        entry_.has_had_work.store(true, std::memory_order_relaxed);
        if (entry_.marker && !entry_.is_captured()) {
            entry_.marker->place(queue_);
        }
    }
    entry_.in_use.unlock();
    --entry_.leases;
}

KERNELMILL_INLINE void workspace_pool::lease::reserve(workspace_need need, std::size_t step_count) {
    entry_.held.reserve(owner_, need, step_count, entry_.is_captured());
}

KERNELMILL_INLINE workspace_pool::entry& workspace_pool::take(stream queue) {
    workspace_user const user = user_of(queue, owner_);
    std::scoped_lock const lock(mutex_);
    auto const found = ranges::find_if(entries_, [&](entry const& next) { return next.user == user; });
    entry& chosen = found != entries_.end() ? *found
                    : user.identity.capture ? choose_for_capture(user)
                                            : choose_for_stream();
    if (found == entries_.end()) {
        if (user.identity.capture) {
            auto const token = std::make_shared<char>();
            if (!owner_.recordings.keep(queue, token)) {
                owner_.give_to_graph(queue, token);
            }
            chosen.graph = token;
        }
        fork_guard const whole;
        chosen.user = user;
    }
    chosen.last_turn = ++turns_;
    ++chosen.leases;
    return chosen;
}

KERNELMILL_INLINE workspace_pool::entry& workspace_pool::choose_for_stream() {
    auto const unclaimed = ranges::find_if(entries_, [](entry const& next) { return !next.user; });
    if (unclaimed != entries_.end()) {
        return *unclaimed;
    }
    std::size_t streams = 0;
    std::size_t unmarked = 0;
    for (entry const& next : entries_) {
        streams += next.is_captured() ? 0 : 1;
        unmarked += next.is_captured() || next.marker ? 0 : 1;
    }
    entry* longest_idle = nullptr;
    for (entry& next : entries_) {
        if (streams >= usual_streams && !next.is_captured() && next.marker && next.leases == 0 &&
            (longest_idle == nullptr || next.last_turn < longest_idle->last_turn) && next.marker->is_passed()) {
            longest_idle = &next;
        }
    }
    if (longest_idle != nullptr) {
        return *longest_idle;
    }
    std::unique_ptr<stream_marker> marker = unmarked < unmarked_streams ? nullptr : owner_.make_marker();
    entry& made = add();
    made.marker = std::move(marker);
    return made;
}

KERNELMILL_INLINE workspace_pool::entry& workspace_pool::choose_for_capture(workspace_user const& user) {
    auto const left = ranges::find_if(
        entries_, [](entry const& next) { return next.is_captured() && next.leases == 0 && next.graph.expired(); });
    if (left != entries_.end()) {
        return *left;
    }
    // What was prepared for this stream, or for any, and has no work that could run beside the graph.
    auto const prepared = ranges::find_if(entries_, [&](entry const& next) {
        return !next.is_captured() && next.leases == 0 && !next.has_had_work &&
               (!next.user || (next.user->handle == user.handle && next.user->thread == user.thread));
    });
    return prepared != entries_.end() ? *prepared : add();
}

KERNELMILL_INLINE workspace_pool::entry& workspace_pool::add() {
    fork_guard const whole;
    return entries_.emplace_back();
}

KERNELMILL_INLINE void workspace_pool::reserve_all(workspace_need need, std::size_t step_count) {
    lean_vector<entry*> of_streams;
    {
        std::scoped_lock const lock(mutex_);
        for (entry& next : entries_) {
            if (!next.is_captured()) {
                of_streams.push_back(&next);
            }
        }
        if (of_streams.empty()) {
            of_streams.push_back(&add());
        }
    }
    for (entry* next : of_streams) {
        std::scoped_lock const use(next->in_use);
        next->held.reserve(owner_, need, step_count, false);
    }
}

} // namespace kernelmill::detail
