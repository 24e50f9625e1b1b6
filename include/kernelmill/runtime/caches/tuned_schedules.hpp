// Where a call that gives no schedule finds the one that was tuned for it. Only programs that tune have the code that
// fills this, or reads a schedule's text.
#pragma once

#include <kernelmill/define/schedule.hpp>
#include <kernelmill/runtime/memory/view.hpp>

#include <atomic>
#include <memory>
#include <span>

namespace kernelmill::detail {

/// An operand of a call, or else a number that bears on its speed. A number of 0 counts for nothing.
struct problem_part {
    std::string_view name;
    view_data const* seen = nullptr;
    std::int64_t number = 0;
};

struct tuning_problem {
    std::string_view kernel;
    std::span<problem_part const> parts;
};

struct tuned_entry {
    schedule best;
    /// Such as `"tuning.txt", line 3`.
    std::string origin;
};

/// Every member may be called from any thread.
class tuned_schedules {
public:
    tuned_schedules() = default;
    tuned_schedules(tuned_schedules const&) = delete;
    tuned_schedules& operator=(tuned_schedules const&) = delete;
    virtual ~tuned_schedules() = default;

    /// Null if there is none. An entry lasts as long as this does. It allocates nothing for one that has been used.
    virtual tuned_entry const* find(tuning_problem const& problem) = 0;
};

/// An entry of a device's cache.
struct tuned_schedule_slot {
    /// It is set before `changes` first rises, and never again.
    std::shared_ptr<tuned_schedules> all;
    std::atomic<std::int64_t> changes = 0;

    bool may_serve(schedule const& wanted) const {
        static constexpr schedule left_open{};
        return changes.load(std::memory_order_acquire) != 0 && wanted == left_open;
    }
};

/// Calls `serve`, and has its error say where the schedule came from.
template <class Serve>
decltype(auto) naming_origin(tuned_entry const* tuned, Serve const& serve) {
    try {
        return serve();
    } catch (internal_error const&) {
        throw;
    } catch (error const& refusal) {
        if (tuned == nullptr) {
            throw;
        }
        fail("{} (the schedule is from {})", refusal.what(), tuned->origin);
    }
}

} // namespace kernelmill::detail
