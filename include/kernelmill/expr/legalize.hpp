// Rewrites expressions into what a back end computes, and chooses the launch-time work that the host does instead.
#pragma once

#include <kernelmill/expr/rule.hpp>

namespace kernelmill::detail {

/// Whether a node of a legal expression comes in as an argument of the kernel.
constexpr bool is_argument(expr_node const& node) {
    return node.facts.when == evaluation_time::launch && (node.operands.empty() || node.is<ex::passed>());
}

/// These three compose, from other kinds, the operations on types that no back end takes. Their results are lowered
/// in turn.
KERNELMILL_INLINE rule_list type_rules();
KERNELMILL_INLINE rule_list conversion_rules();
KERNELMILL_INLINE rule_list division_rules();

/// These choose cheaper machine kinds for an operation whose operands are legal.
KERNELMILL_INLINE rule_list instruction_rules();

class legalizer {
public:
    /// The host's share of one kernel. What comes after either is spent is computed in the kernel.
    static constexpr std::size_t most_passed_values = 96;
    static constexpr std::size_t most_host_operations = 3072;
    /// Beyond that share, the host still prepares so many short divisors. Those of the grid are fewer, so a kernel that
    /// does not itself divide never needs a reciprocal.
    static constexpr std::size_t spare_divisors = 20;

    explicit legalizer(expr_pool& pool, native_conversions native = {}) : pool_(&pool), native_(native) {}

    /// The result holds only `ex::machine_kinds`, arguments and coordinates.
    KERNELMILL_INLINE expr operator()(expr root);

private:
    struct progress {
        /// What stands for it, which is not yet legal; or itself.
        expr lowered;
        expr legal;
        bool on_host = false;
        /// It has its place among the passed values.
        bool admitted = false;
    };

    KERNELMILL_INLINE expr lower(expr which);
    KERNELMILL_INLINE expr next_needed(expr which);
    KERNELMILL_INLINE bool admit(expr which);
    KERNELMILL_INLINE bool admit_divisor(expr divisor);

    expr_pool* pool_;
    native_conversions native_;
    side_table<expr, progress> progress_;
    std::size_t passed_values_ = 0;
    std::size_t host_operations_ = 0;
    std::size_t further_divisors_ = 0;
    bool host_is_full_ = false;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/expr/conversion_rules.ipp>
#include <kernelmill/expr/division_rules.ipp>
#include <kernelmill/expr/instruction_rules.ipp>
#include <kernelmill/expr/legalize.ipp>
#include <kernelmill/expr/type_rules.ipp>
#endif
