// Rings on NVIDIA: cp.async to fill them; and on Hopper mbarriers for their steps, the tensor mover (TMA), and the
// waves that take each role.
#pragma once

#include <kernelmill/emit/emitter.hpp>
#include <kernelmill/ptx/backend.hpp>

namespace kernelmill::detail::ptx {

/// Its members are emitted only where they are used.
struct ring_operations {
    emitter& out;
    backend& target;

    KERNELMILL_INLINE void operator()(op::open_rings const& step) const;
    KERNELMILL_INLINE void operator()(op::acquire_slot const& step) const;
    KERNELMILL_INLINE void operator()(op::commit_slot const& step) const;
    KERNELMILL_INLINE void operator()(op::await_slot const& step) const;
    KERNELMILL_INLINE void operator()(op::release_slot const& step) const;
    KERNELMILL_INLINE void operator()(op::tensor_copy const& copy) const;
    KERNELMILL_INLINE void operator()(op::direct_copy const& copy) const;
    KERNELMILL_INLINE void operator()(op::gather_copy const& copy) const;
    KERNELMILL_INLINE void operator()(op::cache_prefetch const& hint) const;
    KERNELMILL_INLINE void operator()(op::wave_region const& region, function_ref<void(body_id)> emit_body) const;

private:
    enum class signal : std::uint8_t { full, empty };

    KERNELMILL_INLINE std::string barrier_of(coordinate_id ring, expr sequence, signal which) const;
    KERNELMILL_INLINE void wait(op::slot_step const& step, signal which) const;
    KERNELMILL_INLINE void arrive(op::slot_step const& step, signal which) const;
    KERNELMILL_INLINE void commit_copies(coordinate_id ring, plan_id plan, bool runs_ahead) const;
    KERNELMILL_INLINE void release_in_cluster(op::slot_step const& step) const;
    KERNELMILL_INLINE void only_if(expr condition, callback emit) const;
    /// In one thread of a wave.
    KERNELMILL_INLINE void in_one_thread(callback emit) const;
    /// The same, unless only one runs the producers' region anyway.
    KERNELMILL_INLINE void in_moving_thread(callback emit) const;
};

} // namespace kernelmill::detail::ptx

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/ptx/rings.ipp>
#endif
