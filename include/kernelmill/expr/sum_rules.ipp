// Rules that reassociate integer sums, and take apart their quotients and remainders.
#include <kernelmill/expr/simplify.hpp>
#include <kernelmill/support/ranges.hpp>

#include <tuple>

namespace kernelmill::detail {

/// constant + the sum of factor x coefficient, in wrapping arithmetic.
class linear_sum {
public:
    struct part {
        expr factor;
        std::uint64_t coefficient = 0;
    };

    linear_sum(expr_pool& pool, value_type type) : pool_(&pool), type_(type) {}
    linear_sum(expr_pool& pool, expr whole) : linear_sum(pool, pool.type_of(whole)) { add(whole, 1); }

    std::uint64_t constant = 0;
    lean_vector<part> parts;

    void add(expr addend, std::uint64_t times) {
        expr_node const node = (*pool_)[addend];
        if (node.is<ex::constant>()) {
            constant = (constant + node.payload * times) & largest(type_);
        } else if (node.facts.open_terms() > 1 && !node.is<ex::multiply>()) {
            add(node.operands[0], times);
            add(node.operands[1], node.is<ex::add>() ? times : 0 - times);
        } else if (node.is<ex::multiply>() && pool_->constant_of(node.operands[1])) {
            add(node.operands[0], times * *pool_->constant_of(node.operands[1]));
        } else if (auto const same = ranges::find(parts, addend, &part::factor); same != parts.end()) {
            same->coefficient = (same->coefficient + times) & largest(type_);
        } else {
            parts.push_back({addend, times & largest(type_)});
        }
    }

    expr build() {
        erase_if(parts, [](part const& term) { return term.coefficient == 0; });
        ranges::sort_few_by(parts, [this](part const& term) {
            expr_facts const facts = pool_->facts_of(term.factor);
            std::uint64_t const group = (is_negative(term.coefficient) ? 4 : 0) + (facts.uniform ? 2 : 0) +
                                        (facts.when != evaluation_time::execution ? 1 : 0);
            return group << 32U | term.factor.index;
        });
        // With nothing else to subtract from, the constant leads.
        bool const leads = parts.empty() || is_negative(parts.front().coefficient);
        expr sum = leads ? number(constant) : expr{};
        for (auto const [factor, coefficient] : parts) {
            std::uint64_t const size = size_of(coefficient);
            expr const term = size == 1 ? factor : pool_->operation(ex::multiply{}, type_, {factor, number(size)});
            sum = sum ? joined(sum, coefficient, term) : term;
        }
        return leads || constant == 0 ? sum : joined(sum, constant, number(size_of(constant)));
    }

private:
    expr number(std::uint64_t bits) const { return pool_->constant(type_, bits); }
    bool is_negative(std::uint64_t bits) const { return bits > largest(type_) / 2 + 1; }
    std::uint64_t size_of(std::uint64_t bits) const { return is_negative(bits) ? (0 - bits) & largest(type_) : bits; }
    expr joined(expr sum, std::uint64_t sign, expr term) const {
        return pool_->operation(is_negative(sign) ? expr_kind{ex::subtract{}} : ex::add{}, type_, {sum, term});
    }

    expr_pool* pool_;
    value_type type_;
};

namespace rules {

inline expr remake(rule_site const& at, expr_kind kind, expr left, expr right) {
    return simplified(at.pool, kind, at.type, {left, right});
}

/// Neither it nor any of its terms has wrapped or is negative, so it obeys the laws of whole numbers.
inline bool is_whole_sum(expr_pool const& pool, expr sum) {
    return pool.facts_of(sum).most < highest_bits(pool.type_of(sum));
}

/// The constant that a whole sum is divided by; else 0.
inline std::uint64_t whole_divisor(rule_site const& at) {
    return is_whole_sum(at.pool, at.left()) && at.pool.is_natural(at.right()) ? at.known_right().value_or(0) : 0;
}

inline expr collect_terms(rule_site const& at) {
    if (!is_integer(at.type)) {
        return {};
    }
    linear_sum sum(at.pool, at.left());
    sum.add(at.right(), at.is<ex::add>() ? 1 : ~0ULL);
    return sum.build();
}

inline expr scale_terms(rule_site const& at) {
    auto const known = at.known_right();
    if (!is_integer(at.type) || !known) {
        return {};
    }
    linear_sum product(at.pool, at.type);
    product.add(at.left(), at.is<ex::multiply>() ? *known : 1ULL << *known);
    return product.build();
}

/// (x + c) y becomes x y + c y, where y is known at launch, as a stride is: a tile's rows then share one multiply.
inline expr distribute_over_constant(rule_site const& at) {
    for (auto const& [sum, other] : {std::pair{at.left(), at.right()}, std::pair{at.right(), at.left()}}) {
        if (!is_integer(at.type) || at.pool.facts_of(other).when != evaluation_time::launch ||
            at.pool.facts_of(sum).when != evaluation_time::execution) {
            continue;
        }
        if (auto const [rest, constant] = split_constant(at.pool, sum); constant != 0) {
            linear_sum product(at.pool, remake(at, ex::multiply{}, rest, other));
            product.add(other, constant);
            return product.build();
        }
    }
    return {};
}

inline expr widen_inside_constant(rule_site const& at) {
    if (!is_integer(at.type) || !is_integer(at.operand_type()) || bits_of(at.type) <= bits_of(at.operand_type()) ||
        !is_whole_sum(at.pool, at.left())) {
        return {};
    }
    auto const [rest, constant] = split_constant(at.pool, at.left());
    return constant == 0 ? expr{}
                         : remake(at, ex::add{}, simplified(at.pool, at.kind, at.type, {rest}), at.number(constant));
}

inline expr trivial_divisor(rule_site const& at) {
    std::uint64_t const by = at.known_right().value_or(2);
    return by > 1 ? expr{} : (by == 1) == at.is<ex::divide>() ? at.left() : at.number(0);
}

/// Writes the dividend, a whole sum, as by x high + low.
inline std::pair<expr, expr> split_multiples(rule_site const& at, std::uint64_t by) {
    linear_sum const sum(at.pool, at.left());
    linear_sum high(at.pool, at.type);
    linear_sum low(at.pool, at.type);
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

/// A proper factor of the divisor such that the dividend is a multiple of it plus something smaller than it; else 1.
inline std::uint64_t digit_boundary(rule_site const& at) {
    std::uint64_t const by = whole_divisor(at);
    if (by == 0) {
        return 1;
    }
    for (auto const [factor, step] : linear_sum(at.pool, at.left()).parts) {
        if (step > 1 && by % step == 0 && at.pool.facts_of(split_multiples(at, step).second).most < step) {
            return step;
        }
    }
    return 1;
}

inline expr quotient_of_multiples(rule_site const& at) {
    std::uint64_t const by = whole_divisor(at);
    if (by == 0) {
        return {};
    }
    auto const [high, low] = split_multiples(at, by);
    return high == at.number(0) ? expr{} : remake(at, ex::add{}, high, remake(at, ex::divide{}, low, at.right()));
}

inline expr quotient_of_digits(rule_site const& at) {
    std::uint64_t const step = digit_boundary(at);
    return step == 1 ? expr{}
                     : remake(at, ex::divide{}, split_multiples(at, step).first, at.number(whole_divisor(at) / step));
}

inline expr small_remainder(rule_site const& at) {
    return at.pool.facts_of(at.left()).most < whole_divisor(at) ? at.left() : expr{};
}

inline expr remainder_without_multiples(rule_site const& at) {
    std::uint64_t const by = whole_divisor(at);
    if (by == 0) {
        return {};
    }
    linear_sum low(at.pool, at.left());
    std::size_t const dropped = erase_if(low.parts, [&](linear_sum::part const& term) {
        return term.coefficient * at.pool.facts_of(term.factor).multiple % by == 0;
    });
    if (dropped == 0 && low.constant < by) {
        return {};
    }
    low.constant %= by;
    return remake(at, ex::modulo{}, low.build(), at.right());
}

inline expr remainder_of_digits(rule_site const& at) {
    std::uint64_t const step = digit_boundary(at);
    if (step == 1) {
        return {};
    }
    auto const [high, low] = split_multiples(at, step);
    expr const digits = remake(at, ex::modulo{}, high, at.number(whole_divisor(at) / step));
    return remake(at, ex::add{}, remake(at, ex::multiply{}, digits, at.number(step)), low);
}

} // namespace rules

KERNELMILL_INLINE rule_list sum_rules() {
    using namespace ex;
    static constexpr rewrite_rule all[]{
        {"collect terms", any_kind_of<add, subtract>, rules::collect_terms},
        {"scale terms", any_kind_of<multiply, shift_left>, rules::scale_terms},
        {"distribute over constant", any_kind_of<multiply>, rules::distribute_over_constant},
        {"widen inside constant", any_kind_of<convert>, rules::widen_inside_constant},
        {"trivial divisor", any_kind_of<divide, modulo>, rules::trivial_divisor},
        {"quotient of multiples", any_kind_of<divide>, rules::quotient_of_multiples},
        {"quotient of digits", any_kind_of<divide>, rules::quotient_of_digits},
        {"small remainder", any_kind_of<modulo>, rules::small_remainder},
        {"remainder without multiples", any_kind_of<modulo>, rules::remainder_without_multiples},
        {"remainder of digits", any_kind_of<modulo>, rules::remainder_of_digits},
    };
    return all;
}

} // namespace kernelmill::detail
