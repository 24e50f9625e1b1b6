// Holds expressions as a hash-consed DAG: equal expressions have one id, so they are shared by construction.
#pragma once

#include <kernelmill/expr/evaluate.hpp>
#include <kernelmill/support/lean_vector.hpp>
#include <kernelmill/support/side_table.hpp>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
namespace kernelmill::detail {

using expr_kind = ex::all_kinds::tag;
using expr_operands = bounded_vector<expr, 3>;

class expr_pool {
public:
    /// A copy, as making an expression may move the nodes.
    expr_node operator[](expr which) const { return nodes_[which]; }
    value_type type_of(expr which) const { return nodes_[which].type; }
    expr_facts facts_of(expr which) const { return nodes_[which].facts; }
    std::uint32_t size() const { return nodes_.size(); }

    std::optional<std::uint64_t> constant_of(expr which) const {
        expr_node const& node = nodes_[which];
        return node.is<ex::constant>() ? std::optional{node.payload} : std::nullopt;
    }

    /// Of an integer: its bits mean the same with a sign and without.
    bool is_natural(expr which) const { return nodes_[which].facts.most <= highest_bits(type_of(which)); }

    KERNELMILL_INLINE expr constant(value_type type, std::uint64_t bits);
    /// The facts of a leaf are those given when it is first made.
    KERNELMILL_INLINE expr leaf(expr_kind kind, value_type type, std::uint64_t payload, expr_facts facts);
    /// Folds constants and derives facts, but applies no rule: for that see `simplified`.
    KERNELMILL_INLINE expr operation(expr_kind kind, value_type type, expr_operands operands);

    /// Calls `finish` on each expression under `root` that is not yet `done`, operands first. Finishing one must make
    /// it done. It does not recurse, as users' expressions can be deep. The deepest operand goes first, so that few
    /// results wait in registers.
    template <class Done, class Finish>
    void bottom_up(expr root, Done done, Finish finish) const {
        if (done(root)) {
            return;
        }
        for (lean_vector<expr> path{root}; !path.empty();) {
            expr_operands const operands = deepest_first(path.back());
            if (expr const* next = std::find_if_not(operands.begin(), operands.end(), done); next != operands.end()) {
                path.push_back(*next);
            } else {
                finish(path.back());
                path.pop_back();
            }
        }
    }

    /// `root`, made again from the leaves up, with each expression exchanged for what `replace` gives for it.
    template <class Replace>
    expr substituted(expr root, Replace replace) {
        side_table<expr, expr> done;
        bottom_up(
            root, [&](expr next) { return static_cast<bool>(done[next]); },
            [&](expr next) {
                expr_node node = nodes_[next];
                for (expr& operand : node.operands) {
                    operand = done[operand];
                }
                done[next] = replace(node.operands.empty() ? next : operation(node.kind, node.type, node.operands));
            });
        return done[root];
    }

    /// Each distinct leaf of `root` that is a coordinate, oldest first.
    KERNELMILL_INLINE lean_vector<coordinate_id> coordinates_in(expr root) const;
    /// For people: deep expressions are cut short.
    KERNELMILL_INLINE std::string text_of(expr root, int depth = 5) const;

    /// What `simplified` made of an operation. Addresses share most of their steps, so it is often asked again.
    struct simplification {
        std::array<std::uint32_t, 4> operation{};
        expr result;
    };
    /// The place for it, which holds the latest of those with its hash.
    simplification& recall(std::array<std::uint32_t, 4> const& operation) {
        std::uint32_t hash = 0;
        for (std::uint32_t const word : operation) {
            hash = (hash ^ word) * 0x9e3779b1U;
        }
        return recent_[hash >> (32 - recent_bits)];
    }

private:
    static constexpr unsigned recent_bits = 11;
    KERNELMILL_INLINE expr intern(expr_node const& node);
    KERNELMILL_INLINE expr& bucket_of(expr_node const& node);
    KERNELMILL_INLINE expr_operands deepest_first(expr which) const;

    table<expr, expr_node> nodes_;
    /// Open addressing, at most half full.
    lean_vector<expr> buckets_ = lean_vector<expr>(1024);
    lean_vector<simplification> recent_ = lean_vector<simplification>(1U << recent_bits);
};

/// What follows from the facts of the operands of `node`.
KERNELMILL_INLINE expr_facts derive_facts(expr_pool const& pool, expr_node const& node);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/expr/facts.ipp>
#include <kernelmill/expr/pool.ipp>
#endif
