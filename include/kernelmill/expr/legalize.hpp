// Rewrites expressions into what a back end computes: shifts and masks for powers of two, and a multiply for every
// other division, whose divisor must be known by launch time.
#pragma once

#include <kernelmill/expr/pool.hpp>

namespace kernelmill::detail {

/// Whether the host computes `node` at launch and passes it in. Cheaper launch-time work is left to the kernel, which
/// then holds fewer registers.
constexpr bool is_argument(expr_node const& node) {
    bool const host_only =
        node.is<ex::divide>() || node.is<ex::modulo>() || node.is<ex::ceil_log2>() || node.is<ex::truncate>();
    return node.facts.when == evaluation_time::launch && (node.operands.empty() || host_only);
}

class legalizer {
public:
    explicit legalizer(expr_pool& pool) : pool_(&pool) {}

    /// The result holds only `ex::machine_kinds`, arguments and coordinates.
    KERNELMILL_INLINE expr operator()(expr root);

private:
    KERNELMILL_INLINE expr rewrite(expr_node const& node);
    KERNELMILL_INLINE expr quotient(expr dividend, expr divisor);

    expr_pool* pool_;
    side_table<expr, expr> done_;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/expr/legalize.ipp>
#endif
