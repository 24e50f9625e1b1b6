#include <kernelmill/expr/formula.hpp>
#include <kernelmill/expr/legalize.hpp>

#include <bit>

namespace kernelmill::detail {

KERNELMILL_INLINE expr legalizer::operator()(expr root) {

    auto const is_done = [this](expr next) {
        if (expr_node const node = (*pool_)[next]; node.operands.empty() || is_argument(node)) {
            done_[next] = next;
        }
        return static_cast<bool>(done_[next]);
    };
    pool_->bottom_up(root, is_done, [this](expr next) {
        expr_node node = (*pool_)[next];
        for (expr& operand : node.operands) {
            operand = done_[operand];
        }
        done_[next] = rewrite(node);
    });
    return done_[root];
}

KERNELMILL_INLINE expr legalizer::rewrite(expr_node const& node) {
    expr_pool& pool = *pool_;
    expr const left = node.operands[0];
    expr const right = node.operands.back();
    if (auto const number = pool.constant_of(right); is_integer(node.type) && number && std::has_single_bit(*number)) {
        expr const power = pool.constant(value_type::u32, std::countr_zero(*number));
        if (node.is<ex::multiply>()) {
            return pool.operation(ex::shift_left{}, node.type, {left, power});
        }
        if (node.is<ex::divide>()) {
            return pool.operation(ex::shift_right{}, node.type, {left, power});
        }
        if (node.is<ex::modulo>()) {
            return pool.operation(ex::bit_and{}, node.type, {left, pool.constant(node.type, *number - 1)});
        }
    }
    if (node.is<ex::divide>()) {
        return quotient(left, right);
    }
    if (node.is<ex::modulo>()) {
        expr const whole = pool.operation(ex::multiply{}, node.type, {quotient(left, right), right});
        return pool.operation(ex::subtract{}, node.type, {left, whole});
    }
    return pool.operation(node.kind, node.type, node.operands);
}

/// Exact for every 32-bit dividend and non-zero divisor: Granlund and Montgomery, "Division by invariant integers using
/// multiplication" (1994), figure 4.1.
KERNELMILL_INLINE expr legalizer::quotient(expr dividend, expr divisor) {
    if (pool_->type_of(divisor) != value_type::u32 || pool_->facts_of(divisor).when == evaluation_time::execution) {
        fail_internally("a divisor must have 32 bits and be known at launch, unlike {}", pool_->text_of(divisor));
    }
    formula const by{pool_, divisor};
    formula const wide = by.as(value_type::u64);
    formula const bits = by.apply(ex::ceil_log2{});
    formula const excess = wide.like(1).apply(ex::shift_left{}, bits) - wide;
    formula const magic = (excess * (1ULL << 32U) / wide + 1).as(value_type::u32);
    formula const first_shift = bits.apply(ex::minimum{}, 1);

    auto const make = [this](expr_kind kind, expr a, expr b) {
        return pool_->operation(kind, value_type::u32, {a, b});
    };
    expr const high = make(ex::multiply_high{}, dividend, magic);
    expr const half = make(ex::shift_right{}, make(ex::subtract{}, dividend, high), first_shift);
    return make(ex::shift_right{}, make(ex::add{}, high, half), bits - first_shift);
}

} // namespace kernelmill::detail
