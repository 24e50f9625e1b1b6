// A rewrite rule: a name, the kinds that it looks at, and a function from one operation to another with its value.
#pragma once

#include <kernelmill/expr/pool.hpp>

#include <span>

namespace kernelmill::detail {

/// The operation that a rule is tried on. It need not be in the pool.
struct rule_site {
    expr_pool& pool;
    expr_kind kind;
    value_type type;
    expr_operands operands;
    /// The host will compute what a rule derives from a launch-time divisor.
    bool host_helps = false;
    native_conversions native = {};

    template <class Kind>
    bool is() const {
        return kind.is<Kind>();
    }
    expr left() const { return operands[0]; }
    expr right() const { return operands.back(); }
    value_type operand_type() const { return pool.type_of(left()); }
    std::optional<std::uint64_t> known_right() const { return pool.constant_of(right()); }
    expr number(std::uint64_t bits) const { return pool.constant(type, bits); }
};

struct rewrite_rule {
    std::string_view name;
    /// From `any_kind_of`.
    std::uint64_t kinds = 0;
    /// Gives no expression where it does not apply.
    expr (*apply)(rule_site const&) = nullptr;

    constexpr bool looks_at(expr_kind kind) const { return (kinds >> kind.index() & 1U) != 0; }
};

template <class... Kinds>
inline constexpr std::uint64_t any_kind_of = ((1ULL << expr_kind{Kinds{}}.index()) | ...);

inline constexpr std::uint64_t comparison_kinds = any_kind_of<ex::less, ex::less_equal, ex::equal, ex::not_equal>;

using rule_list = std::span<rewrite_rule const>;

/// The result of the first that applies, if any does.
inline expr apply_first(rule_list rules, rule_site const& site) {
    for (rewrite_rule const& rule : rules) {
        if (expr const result = rule.looks_at(site.kind) ? rule.apply(site) : expr{}) {
            return result;
        }
    }
    return {};
}

} // namespace kernelmill::detail
