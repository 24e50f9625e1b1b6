// The filled-in launches of a kernel's latest calls. Another call of the same shape chooses no code, and only puts in
// its own addresses and scalars. Nothing here allocates during a call, or waits for the device.
#pragma once

#include <kernelmill/generate/program.hpp>
#include <kernelmill/generate/step_plan.hpp>
#include <kernelmill/runtime/arguments.hpp>
#include <kernelmill/runtime/memory/workspace_pool.hpp>

#include <atomic>

namespace kernelmill::detail {

/// Code on a device.
class served_code {
public:
    KERNELMILL_INLINE served_code(program made, std::unique_ptr<loaded_kernel const> kernel);

    /// `filled` is that of another call of the same shape.
    KERNELMILL_INLINE void refill(step_plan const& plan, bound_call const& bound, launch_site const& site,
                                  launch& filled) const;

    program code;
    std::unique_ptr<loaded_kernel const> loaded;

private:
    /// An argument that is a tensor's address or a scalar, as it is.
    struct plain_argument {
        bool is_address = false;
        std::size_t number = 0;
        int offset = 0;
        int size = 0;
    };

    lean_vector<plain_argument> plain_;
    /// Whether anything else is computed from addresses or scalars.
    bool computes_from_values_ = false;
};

/// All that decides a call's code and its launch, but for addresses and scalars.
class call_shape {
public:
    call_shape() = default;
    /// `settings` stands for those of the device that decide its code.
    KERNELMILL_INLINE call_shape(definition const& source, bound_call const& bound, std::int64_t settings);

    /// 0 for a call with too many axes to be remembered.
    std::uint64_t hash() const { return hash_; }
    bool operator==(call_shape const&) const = default;

private:
    std::uint64_t hash_ = 0;
    bounded_vector<std::int64_t, 64> numbers_;
};

/// Where the launches of one call run.
struct call_place {
    launch_site site;
    bool has_workspace = false;
    /// The caller's workspace, if it is that.
    std::span<std::byte> given;
    /// So many at the start of the workspace must be set to 0 first.
    std::size_t cleared_bytes = 0;

    bool is_in_pool() const { return has_workspace && given.data() == nullptr; }
    bool serves(on const& where) const {
        return !has_workspace || (given.data() == where.workspace.data() && given.size() == where.workspace.size());
    }
    void clear(driver& owner, stream queue) const {
        if (cleared_bytes != 0) {
            owner.clear(site.workspace, cleared_bytes, queue);
        }
    }
};

/// For calls of one step. Every member may be called from any thread.
class recent_calls {
public:
    /// Whether it knew the shape, and so has checked for overlap and launched.
    KERNELMILL_INLINE bool start(call_shape const& shape, bound_call const& bound, driver& owner,
                                 workspace_pool& workspaces, on const& where);
    KERNELMILL_INLINE void remember(call_shape const& shape, step_plan const& plan, served_code const& served,
                                    call_place const& place, launch const& filled);

private:
    static constexpr std::size_t capacity = 16;

    struct entry {
        launch filled{};
        call_shape shape;
        call_place place;
        step_plan const* plan = nullptr;
        served_code const* served = nullptr;
        /// Guards the rest. A thread that finds it taken does without the entry.
        std::atomic<bool> taken = false;
    };

    std::array<entry, capacity> entries_;
    std::array<std::atomic<std::uint64_t>, capacity> hashes_{};
    /// Once all entries are in use, a shape gets one only when it is here already.
    std::array<std::atomic<std::uint64_t>, 23> seen_once_{};
    std::atomic<std::size_t> remembered_ = 0;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/runtime/caches/recent_calls.ipp>
#endif
