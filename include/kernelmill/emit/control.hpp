// Emits the control flow of a tile program.
#pragma once

#include <kernelmill/emit/emitter.hpp>
#include <kernelmill/support/callback.hpp>

namespace kernelmill::detail {

/// Where an operation has a body, `body` emits it, perhaps several times.
class control_emitter {
public:
    control_emitter(emitter& out, machine& target) : out_(out), machine_(target) {}

    KERNELMILL_INLINE void operator()(op::let const& binding, callback body);
    KERNELMILL_INLINE void operator()(op::carry_count const& carried, callback body);
    KERNELMILL_INLINE void operator()(op::conditional const& branch, callback body);
    KERNELMILL_INLINE void operator()(op::repeat const& loop, callback body);
    KERNELMILL_INLINE void operator()(op::block const& region, callback body);
    KERNELMILL_INLINE void operator()(op::repeat_if const& test);
    KERNELMILL_INLINE void operator()(op::check const& test);
    KERNELMILL_INLINE void operator()(op::print const& shown);
    void operator()(op::no_op const& /*step*/) { machine_.ordering_point(); }
    void operator()(op::wait_all const& /*step*/) { machine_.wait_for_all(); }

private:
    KERNELMILL_INLINE value is_equal(coordinate_id condition, int index, std::uint32_t verdict);
    KERNELMILL_INLINE void for_each_value(coordinate_id condition, callback emit);
    KERNELMILL_INLINE void in_lanes_where(value condition, bool lanes_differ, callback emit);
    KERNELMILL_INLINE bool lanes_differ(coordinate_id condition) const;

    emitter& out_;
    machine& machine_;
    /// From the last `repeat_if`.
    value again_;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/emit/control.ipp>
#endif
