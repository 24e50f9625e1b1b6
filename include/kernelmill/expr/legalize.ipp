#include <kernelmill/expr/formula.hpp>
#include <kernelmill/expr/legalize.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

/// Short work on integers is left to the kernel, which then holds fewer registers, unless it halves a value. Work on
/// floats is not, as it would take a register in every lane.
inline bool is_worth_passing(expr_pool const& pool, expr_node const& node) {
    constexpr std::uint32_t deepest_in_kernel = 8;
    using costly = kind_set<ex::divide, ex::modulo, ex::ceil_log2, ex::division_factor>;
    value_type const source = pool.type_of(node.operands[0]);
    bool const halves = node.is<ex::convert>() && bits_of(source) == 64 && bits_of(node.type) == 32;
    return node.facts.when == evaluation_time::launch &&
           (is_among(costly{}, node.kind) || is_float(node.type) || is_float(source) || halves ||
            node.facts.depth > deepest_in_kernel);
}

inline bool is_approximate(expr_node const& node) {
    return is_among(kind_set<ex::exp2, ex::reciprocal, ex::log2, ex::square_root, ex::reciprocal_root>{}, node.kind);
}

/// Booleans and narrow integers travel as words.
inline expr passed_in(formula value) {
    value_type const carrier = bits_of(value.type()) < 32 && !is_float(value.type()) ? value_type::u32 : value.type();
    return formula{value.pool, value.pool->operation(ex::passed{}, carrier, {value.as(carrier)})}.as(value.type());
}

/// The host and a GPU may differ on an approximate function. So each that the host computes keeps a place among the
/// passed values, and the kernel never computes it again.
KERNELMILL_INLINE bool legalizer::admit(expr which) {
    if (progress_[which].admitted || host_is_full_) {
        return progress_[which].admitted;
    }
    lean_vector<expr> placed{which};
    pool_->bottom_up(
        which, [this](expr next) { return progress_[next].on_host; },
        [&](expr next) {
            progress_[next].on_host = true;
            ++host_operations_;
            if (next != which && is_approximate((*pool_)[next])) {
                placed.push_back(next);
            }
        });
    passed_values_ += placed.size();
    host_is_full_ = passed_values_ > most_passed_values || host_operations_ > most_host_operations;
    for (expr const next : placed) {
        progress_[next].admitted = !host_is_full_;
    }
    return !host_is_full_;
}

/// Whether it is integer work of no more nodes than the budget.
inline bool is_short_integer(expr_pool const& pool, expr root, int& budget) {
    expr_node const node = pool[root];
    --budget;
    return budget >= 0 && !is_float(node.type) &&
           ranges::all_of(node.operands, [&](expr next) { return is_short_integer(pool, next, budget); });
}

KERNELMILL_INLINE bool legalizer::admit_divisor(expr divisor) {
    expr const factor = pool_->operation(ex::division_factor{}, pool_->type_of(divisor), {divisor});
    expr const bits = pool_->operation(ex::ceil_log2{}, value_type::u32, {divisor});
    if (admit(factor) && admit(bits)) {
        return true;
    }
    if (int budget = 32; further_divisors_ == spare_divisors || !is_short_integer(*pool_, divisor, budget)) {
        return false;
    }
    ++further_divisors_;
    progress_[factor].admitted = true;
    progress_[bits].admitted = true;
    return true;
}

KERNELMILL_INLINE expr legalizer::lower(expr which) {
    expr_pool& pool = *pool_;
    expr_node const node = pool[which];
    if (is_worth_passing(pool, node) && admit(which)) {
        return passed_in({pool_, which});
    }
    rule_site site{pool, node.kind, node.type, node.operands, false, native_};
    if (expr const divisor = site.right(); node.is<ex::divide>() && !is_signed(node.type) && bits_of(node.type) >= 32) {
        site.host_helps = pool.facts_of(divisor).when == evaluation_time::launch && admit_divisor(divisor);
    }
    for (rule_list const rules : {type_rules(), conversion_rules(), division_rules()}) {
        if (expr const lowered = apply_first(rules, site)) {
            return lowered;
        }
    }
    return which;
}

/// Makes `which` legal, or gives an expression that must be made legal before it.
KERNELMILL_INLINE expr legalizer::next_needed(expr which) {
    expr_node node = (*pool_)[which];
    if (node.operands.empty() || is_argument(node)) {
        progress_[which].legal = which;
        return {};
    }
    if (!progress_[which].lowered) {
        expr const lowered = lower(which);
        progress_[which].lowered = lowered;
    }
    if (expr const lowered = progress_[which].lowered; lowered != which) {
        expr const legal = progress_[lowered].legal;
        progress_[which].legal = legal;
        return legal ? expr{} : lowered;
    }
    for (expr& operand : node.operands) {
        if (!progress_[operand].legal) {
            return operand;
        }
        operand = progress_[operand].legal;
    }
    expr const cheaper = apply_first(instruction_rules(), {*pool_, node.kind, node.type, node.operands});
    progress_[which].legal = cheaper ? cheaper : pool_->operation(node.kind, node.type, node.operands);
    return {};
}

/// From the top down, so that nothing under a passed value is lowered. It does not recurse.
KERNELMILL_INLINE expr legalizer::operator()(expr root) {
    if (!progress_[root].legal) {
        for (lean_vector<expr> path{root}; !path.empty();) {
            if (expr const needed = next_needed(path.back())) {
                path.push_back(needed);
            } else {
                path.pop_back();
            }
        }
    }
    return progress_[root].legal;
}

} // namespace kernelmill::detail
