#include <kernelmill/expr/simplify.hpp>
#include <kernelmill/support/overloaded.hpp>

#include <algorithm>
#include <tuple>

namespace kernelmill::detail {

/// constant + the sum of factor x coefficient.
class linear_sum {
public:
    struct part {
        expr factor;
        std::uint64_t coefficient = 0;
    };

    linear_sum(expr_pool& pool, value_type type) : pool_(&pool), type_(type) {}
    linear_sum(expr_pool& pool, expr whole) : linear_sum(pool, pool.type_of(whole)) { add(whole, 1); }

    std::uint64_t constant = 0;
    std::vector<part> parts;

    void add(expr addend, std::uint64_t times) {
        expr_node const node = (*pool_)[addend];
        if (node.is<ex::constant>()) {
            constant = (constant + node.payload * times) & largest(type_);
        } else if (node.is<ex::add>()) {
            add(node.operands[0], times);
            add(node.operands[1], times);
        } else if (node.is<ex::multiply>() && pool_->constant_of(node.operands[1])) {
            add(node.operands[0], times * *pool_->constant_of(node.operands[1]));
        } else if (auto const same = std::ranges::find(parts, addend, &part::factor); same != parts.end()) {
            same->coefficient = (same->coefficient + times) & largest(type_);
        } else {
            parts.push_back({addend, times & largest(type_)});
        }
    }

    expr build() {
        std::erase_if(parts, [](part const& term) { return term.coefficient == 0; });
        std::ranges::sort(parts, {}, [this](part const& term) {
            expr_facts const facts = pool_->facts_of(term.factor);
            return std::tuple{facts.uniform, facts.when != evaluation_time::execution, term.factor};
        });
        expr sum;
        auto const append = [&](expr term) { sum = sum ? pool_->operation(ex::add{}, type_, {sum, term}) : term; };
        for (auto const [factor, coefficient] : parts) {
            append(coefficient == 1
                       ? factor
                       : pool_->operation(ex::multiply{}, type_, {factor, pool_->constant(type_, coefficient)}));
        }
        if (constant != 0 || !sum) {
            append(pool_->constant(type_, constant));
        }
        return sum;
    }

private:
    expr_pool* pool_;
    value_type type_;
};

/// One rule set for each kind. A rule that does not apply gives no expression.
struct integer_rules {
    expr_pool& pool;
    value_type type;
    expr left;
    expr right;

    expr number(std::uint64_t bits) const { return pool.constant(type, bits); }
    expr make(expr_kind kind, expr a, expr b) const { return simplified(pool, kind, type, {a, b}); }
    bool may_wrap(expr sum) const { return pool.facts_of(sum).most == largest(pool.type_of(sum)); }

    expr operator()(ex::add /*kind*/) const {
        linear_sum sum(pool, left);
        sum.add(right, 1);
        return sum.build();
    }

    expr operator()(ex::subtract /*kind*/) const {
        return left == right ? number(0) : right == number(0) ? left : expr{};
    }

    /// x c distributes over x's terms, and (x + c) y becomes x y + c y.
    expr operator()(ex::multiply /*kind*/) const {
        linear_sum product(pool, type);
        if (auto const times = pool.constant_of(right)) {
            product.add(left, *times);
            return product.build();
        }
        for (auto const& [sum, other] : {std::pair{left, right}, std::pair{right, left}}) {
            if (auto const [rest, constant] = split_constant(pool, sum); constant != 0) {
                product.add(make(ex::multiply{}, rest, other), 1);
                product.add(other, constant);
                return product.build();
            }
        }
        return {};
    }

    /// Widening moves inside a constant addend, where the sum cannot wrap.
    expr operator()(ex::convert /*kind*/) const {
        auto const [rest, constant] = split_constant(pool, left);
        if (constant == 0 || may_wrap(left)) {
            return {};
        }
        return make(ex::add{}, simplified(pool, ex::convert{}, type, {rest}), number(constant));
    }

    /// Writes a sum that cannot wrap as by x high + low.
    std::pair<expr, expr> split_multiples(expr whole, std::uint64_t by) const {
        linear_sum const sum(pool, whole);
        linear_sum high(pool, type);
        linear_sum low(pool, type);
        high.constant = sum.constant / by;
        low.constant = sum.constant % by;
        for (auto const [factor, coefficient] : sum.parts) {
            if (coefficient % by == 0) {
                high.add(factor, coefficient / by);
            } else {
                low.add(factor, coefficient);
            }
        }
        return {high.build(), low.build()};
    }

    /// A factor of `by` such that `whole` is a multiple of it plus something smaller than it; else 1.
    std::uint64_t digit_boundary(expr whole, std::uint64_t by) const {
        for (auto const [factor, step] : linear_sum(pool, whole).parts) {
            if (step > 1 && by % step == 0 && pool.facts_of(split_multiples(whole, step).second).most < step) {
                return step;
            }
        }
        return 1;
    }

    expr operator()(ex::divide /*kind*/) const {
        std::uint64_t const by = pool.constant_of(right).value_or(0);
        if (by == 1) {
            return left;
        }
        if (by == 0 || may_wrap(left)) {
            return {};
        }
        if (auto const [high, low] = split_multiples(left, by); high != number(0)) {
            return make(ex::add{}, high, make(ex::divide{}, low, right));
        }
        std::uint64_t const step = digit_boundary(left, by);
        return step == 1 ? expr{} : make(ex::divide{}, split_multiples(left, step).first, number(by / step));
    }

    expr operator()(ex::modulo /*kind*/) const {
        std::uint64_t const by = pool.constant_of(right).value_or(0);
        if (by != 0 && pool.facts_of(left).most < by) {
            return left;
        }
        if (by == 0 || may_wrap(left)) {
            return {};
        }
        linear_sum low(pool, left);
        low.constant %= by;
        std::erase_if(low.parts, [&](linear_sum::part const& term) {
            return term.coefficient * pool.facts_of(term.factor).multiple % by == 0;
        });
        if (expr const fewer = low.build(); fewer != left) {
            return make(ex::modulo{}, fewer, right);
        }
        std::uint64_t const step = digit_boundary(left, by);
        if (step == 1) {
            return {};
        }
        auto const [high, small] = split_multiples(left, step);
        return make(ex::add{}, make(ex::multiply{}, make(ex::modulo{}, high, number(by / step)), number(step)), small);
    }

    expr operator()(ex::bit_xor /*kind*/) const { return right == number(0) ? left : expr{}; }

    expr operator()(ex::bit_and /*kind*/) const {
        return right == number(largest(type)) ? left : right == number(0) ? right : expr{};
    }

    expr operator()(ex::less /*kind*/) const {
        auto const limit = pool.constant_of(right);
        if (limit && pool.facts_of(left).most < *limit) {
            return number(1);
        }
        return limit && !may_wrap(left) && split_constant(pool, left).constant >= *limit ? number(0) : expr{};
    }

    expr operator()(ex::any_kind /*kind*/) const { return {}; }
};

KERNELMILL_INLINE constant_split split_constant(expr_pool& pool, expr sum) {
    expr_node const node = pool[sum];
    if (node.is<ex::constant>()) {
        return {pool.constant(node.type, 0), node.payload};
    }
    if (auto const last = node.is<ex::add>() ? pool.constant_of(node.operands[1]) : std::nullopt) {
        return {node.operands[0], *last};
    }
    return {sum, 0};
}

KERNELMILL_INLINE expr simplified(expr_pool& pool, expr_kind kind, value_type type, expr_operands operands) {
    if (kind.is<ex::select>()) {
        auto const known = pool.constant_of(operands[0]);
        if (known || operands[1] == operands[2]) {
            return operands[known == 0U ? 2 : 1];
        }
        return pool.operation(kind, type, operands);
    }
    if (kind.is<ex::convert>() && pool.type_of(operands[0]) == type) {
        return operands[0];
    }
    if (is_among(ex::commutative_kinds{}, kind) && pool.constant_of(operands[0])) {
        std::swap(operands[0], operands[1]);
    }
    bool const folds = pool.constant_of(operands[0]) && pool.constant_of(operands.back());
    if (!folds && !is_float(pool.type_of(operands[0]))) {
        if (expr const rewritten = visit_any<expr>(kind, integer_rules{pool, type, operands[0], operands.back()})) {
            return rewritten;
        }
    }
    return pool.operation(kind, type, operands);
}

} // namespace kernelmill::detail
