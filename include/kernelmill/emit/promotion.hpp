// Adds sums that were made apart to an accumulator, times the scales of their block.
#pragma once

#include <kernelmill/emit/emitter.hpp>

namespace kernelmill::detail {

class promoter {
public:
    promoter(emitter& out, machine& target, op::product const& product)
        : out_(out), machine_(target), product_(product) {}

    /// `partial` is the sum from `place` along k, for a value of the accumulator.
    KERNELMILL_INLINE void add(int index, int place, value partial);

private:
    KERNELMILL_INLINE value factor(int index, int place);

    emitter& out_;
    machine& machine_;
    op::product product_;
    /// Two scales, and their product.
    lean_vector<std::array<value, 3>> factors_;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/emit/promotion.ipp>
#endif
