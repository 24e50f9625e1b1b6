// What one call means for each step: where its intermediates lie, its own values, and its code. Nothing here allocates
// unless it throws.
#pragma once

#include <kernelmill/generate/call.hpp>
#include <kernelmill/generate/step_plan.hpp>
#include <kernelmill/support/unset_array.hpp>

namespace kernelmill::detail {

/// Each slot is as large as the largest intermediate in it, and starts as an allocation would.
class workspace_layout {
public:
    KERNELMILL_INLINE workspace_layout(step_plan const& plan, extents_by_dimension const& extents);

    std::size_t offset_of(int slot) const { return slot == 0 ? 0 : ends_.at(slot - 1); }
    std::size_t bytes() const { return bytes_; }

private:
    unset_array<std::size_t, most_slots> ends_;
    std::size_t bytes_ = 0;
};

/// Of the step's own dimensions.
KERNELMILL_INLINE extents_by_dimension extents_for(step const& part, extents_by_dimension const& whole);

/// Whether any output has elements.
KERNELMILL_INLINE bool has_work(step_plan const& plan, extents_by_dimension const& extents);

/// Right for every size, stride and alignment. Throws for an impossible schedule.
KERNELMILL_INLINE code_key code_for_any_call(step const& part, target gpu);

class step_call {
public:
    KERNELMILL_INLINE step_call(step const& part, call const& whole, extents_by_dimension const& extents,
                                workspace_layout const& layout, std::uint64_t workspace);

    call values() const { return {{tensors_.data(), part_.tensors.size()}, {scalars_.data(), part_.scalars.size()}}; }
    extents_by_dimension const& extents() const { return extents_; }
    bool has_work() const { return !is_empty(part_.source, extents_); }
    /// A step with no work launches nothing, so any code serves it.
    KERNELMILL_INLINE code_key code(target_info const& gpu) const;

private:
    step const& part_;
    extents_by_dimension extents_;
    unset_array<tensor_argument, most_tensors> tensors_;
    unset_array<std::uint64_t, most_scalars> scalars_;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/generate/step_call.ipp>
#endif
