// The memory that the steps of a call, and workgroups that share sums, pass values through.
#pragma once

#include <kernelmill/generate/program.hpp>
#include <kernelmill/runtime/memory/buffer.hpp>
#include <kernelmill/support/fork.hpp>

#include <vector>

namespace kernelmill::detail {

/// Throws if a caller's workspace shares a byte with a tensor, whether or not this call needs that byte.
KERNELMILL_INLINE void check_workspace_apart(std::span<std::byte> given, definition const& source, call const& values);

inline constexpr std::size_t workspace_alignment = 256;

/// Throws if a caller's workspace is too small, or misaligned.
KERNELMILL_INLINE void check_given_workspace(std::span<std::byte> given, workspace_need need);

class served_code;

class workspace {
public:
    struct queued_step {
        /// Null for a step with no work.
        served_code const* served = nullptr;
        launch filled;
    };

    /// Does nothing if it has this much already. It waits for no other work on the device.
    KERNELMILL_INLINE void reserve(driver& owner, workspace_need need, std::size_t step_count, bool is_captured);
    /// The other bytes follow these.
    std::size_t counter_bytes() const { return held_.counter_bytes; }
    std::uint64_t address() const { return blocks_.empty() ? 0 : blocks_.back().address(); }
    /// Otherwise they are 0 between calls.
    bool counters_need_clearing() const { return counters_need_clearing_; }

    /// Where a call fills in all its launches before it starts any.
    std::vector<queued_step> steps;

private:
    /// The last is the current one. Queued launches and captured graphs may still use the others, so they stay.
    lean_vector<device_memory> blocks_;
    workspace_need held_;
    bool counters_need_clearing_ = false;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/runtime/memory/workspace.ipp>
#endif
