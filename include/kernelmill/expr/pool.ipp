#include <kernelmill/expr/pool.hpp>
#include <kernelmill/support/ranges.hpp>

#include <boost/container_hash/hash.hpp>

#include <algorithm>

namespace kernelmill::detail {

KERNELMILL_INLINE expr& expr_pool::bucket_of(expr_node const& node) {
    std::size_t hash = node.kind.index() << 8U | static_cast<std::size_t>(node.type);
    boost::hash_combine(hash, node.payload);
    for (expr const operand : node.operands) {
        boost::hash_combine(hash, operand.index);
    }
    for (;; ++hash) {
        expr& bucket = buckets_[hash & (buckets_.size() - 1)];
        if (!bucket) {
            return bucket;
        }
        expr_node const& held = nodes_[bucket];
        if (held.kind.index() == node.kind.index() && held.type == node.type && held.payload == node.payload &&
            held.operands == node.operands) {
            return bucket;
        }
    }
}

KERNELMILL_INLINE expr expr_pool::intern(expr_node const& node) {
    if (2 * std::size_t{nodes_.size()} >= buckets_.size()) {
        buckets_.assign(4 * buckets_.size(), expr{});
        for (expr const held : nodes_.ids()) {
            bucket_of(nodes_[held]) = held;
        }
    }
    expr& bucket = bucket_of(node);
    if (!bucket) {
        bucket = nodes_.add(node);
    }
    return bucket;
}

KERNELMILL_INLINE expr expr_pool::constant(value_type type, std::uint64_t bits) {
    bits &= largest(type);
    return leaf(ex::constant{}, type, bits, {evaluation_time::generation, true, bits, bits});
}

KERNELMILL_INLINE expr expr_pool::leaf(expr_kind kind, value_type type, std::uint64_t payload, expr_facts facts) {
    facts.most = std::min(facts.most, largest(type));
    return intern({kind, type, {}, payload, facts});
}

KERNELMILL_INLINE expr expr_pool::operation(expr_kind kind, value_type type, expr_operands operands) {
    expr_node node{kind, type, operands};
    node.facts = derive_facts(*this, node);
    if (node.facts.when != evaluation_time::generation) {
        return is_integer(type) && node.facts.most == 0 ? constant(type, 0) : intern(node);
    }
    std::array<std::uint64_t, 3> bits{};
    ranges::transform(operands, bits.begin(), [this](expr operand) { return nodes_[operand].payload; });
    return constant(type, evaluate(node, type_of(operands[0]), bits));
}

KERNELMILL_INLINE expr_operands expr_pool::deepest_first(expr which) const {
    expr_operands operands = nodes_[which].operands;
    for (std::size_t next = 1; next < operands.size(); ++next) {
        for (std::size_t at = next; at > 0 && facts_of(operands[at]).depth > facts_of(operands[at - 1]).depth; --at) {
            std::swap(operands[at], operands[at - 1]);
        }
    }
    return operands;
}

/// Operands are older than their users. Taking the youngest first brings repeats together, so that the walk needs no
/// table the size of the pool.
KERNELMILL_INLINE lean_vector<coordinate_id> expr_pool::coordinates_in(expr root) const {
    lean_vector<coordinate_id> found;
    expr last;
    for (lean_vector<expr> waiting{root}; !waiting.empty();) {
        std::pop_heap(waiting.begin(), waiting.end());
        bool const is_new = std::exchange(last, waiting.back()) != waiting.back();
        waiting.pop_back();
        if (expr_node const& node = nodes_[last]; is_new && node.is<ex::coordinate>()) {
            found.push_back({static_cast<std::uint32_t>(node.payload)});
        } else if (is_new && node.facts.when == evaluation_time::execution) {
            for (expr const operand : node.operands) {
                waiting.push_back(operand);
                std::push_heap(waiting.begin(), waiting.end());
            }
        }
    }
    std::reverse(found.begin(), found.end());
    return found;
}

KERNELMILL_INLINE std::string expr_pool::text_of(expr root, int depth) const {
    expr_node const& node = nodes_[root];
    std::string_view const name = kind_name(node.kind);
    if (node.is<ex::constant>()) {
        return is_float(node.type)    ? formatted("{:g}", decode(node.type, node.payload))
               : is_signed(node.type) ? formatted("{}", static_cast<i64>(extended(node.type, node.payload)))
                                      : formatted("{}", node.payload);
    }
    if (node.operands.empty()) {
        return formatted("{}#{}", name, node.payload);
    }
    std::string text = std::string(name) + '(';
    for (expr const operand : node.operands) {
        text += (text.back() == '(' ? "" : ", ") + (depth > 0 ? text_of(operand, depth - 1) : "...");
    }
    return text + ')';
}

} // namespace kernelmill::detail
