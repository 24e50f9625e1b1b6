// Which workspace a call gets. Calls that may run at the same time share none, and calls on one stream take turns.
#pragma once

#include <kernelmill/runtime/memory/workspace.hpp>

#include <atomic>
#include <list>
#include <optional>

namespace kernelmill::detail {

/// A queue of work that runs in order: a stream, or its branch of a graph that is being captured.
struct workspace_user {
    std::uintptr_t handle = 0;
    /// 0 unless the handle means another stream in each thread.
    std::uint64_t thread = 0;
    stream_identity identity;

    bool operator==(workspace_user const&) const = default;
};

/// Every member may be called from any thread. No runtime tells when a stream is destroyed, so a workspace passes to
/// another stream once its work is known to be done.
class workspace_pool {
    struct entry;

public:
    /// So many streams keep theirs for good, which spares their calls the cost of a marker.
    static constexpr std::size_t unmarked_streams = 8;
    /// None passes to another stream while there are fewer.
    static constexpr std::size_t usual_streams = 32;

    /// The sole use of a workspace. Whoever has it queues all the steps of a call before letting go.
    class lease {
    public:
        KERNELMILL_INLINE lease(workspace_pool& pool, stream queue);
        lease(lease const&) = delete;
        lease& operator=(lease const&) = delete;
        KERNELMILL_INLINE ~lease();

        workspace* operator->() const { return &entry_.held; }
        KERNELMILL_INLINE void reserve(workspace_need need, std::size_t step_count);
        /// Comes before the launches that use its memory.
        void begin_work() { has_work_ = true; }

    private:
        driver& owner_;
        stream queue_;
        entry& entry_;
        bool has_work_ = false;
    };

    explicit workspace_pool(driver& owner) : owner_(owner) {}

    /// In the workspace of every stream so far or, before there is any, in that of the first stream or capture to come.
    KERNELMILL_INLINE void reserve_all(workspace_need need, std::size_t step_count);

private:
    struct entry {
        /// Guards `held`.
        abandonable_mutex in_use;
        workspace held;
        /// While there are any, it stays with its user.
        std::atomic<int> leases = 0;
        std::atomic<bool> has_had_work = false;
        /// Follows its last work. Null if it never passes to another stream.
        std::unique_ptr<stream_marker> marker;

        std::optional<workspace_user> user;
        std::uint64_t last_turn = 0;
        /// For a capture. The graph and its instances own this.
        std::weak_ptr<void> graph;

        bool is_captured() const { return user && user->identity.capture; }
    };

    /// Counts one more lease of it.
    KERNELMILL_INLINE entry& take(stream queue);
    /// For a user that has none. The caller holds `mutex_`.
    KERNELMILL_INLINE entry& choose_for_stream();
    KERNELMILL_INLINE entry& choose_for_capture(workspace_user const& user);
    KERNELMILL_INLINE entry& add();

    driver& owner_;
    /// Guards the rest, and who uses each entry.
    abandonable_mutex mutex_;
    std::list<entry> entries_;
    std::uint64_t turns_ = 0;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/runtime/memory/workspace_pool.ipp>
#endif
