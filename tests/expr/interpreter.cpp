#include "interpreter.hpp"

#include <cmath>

namespace kernelmill::test {
namespace {

using namespace detail;

bool is_legal_conversion(element_type from, element_type to) {
    if ((is_float(from) && bits_of(from) == 16) || (is_float(to) && bits_of(to) == 16)) {
        return from == element_type::f32 || to == element_type::f32;
    }
    if (is_float(from) == is_float(to)) {
        return from != element_type::boolean && to != element_type::boolean;
    }
    return bits_of(is_float(from) ? to : from) == 32;
}

/// The comments in expr/kinds.hpp, as code.
bool is_legal_operation(expr_node const& node, element_type operand) {
    using namespace ex;
    auto const is = [&]<class... Kinds>(Kinds...) { return (node.is<Kinds>() || ...); };
    bool const wide = bits_of(operand) >= 32;
    bool const word = is_integer(operand) && bits_of(operand) == 32;
    if (is(convert{})) {
        return is_legal_conversion(operand, node.type);
    }
    if (is(reinterpret{})) {
        return bits_of(operand) == bits_of(node.type) ? wide
                                                      : operand == value_type::u32 || node.type == value_type::u32;
    }
    if (is(ex::select{})) {
        return bits_of(node.type) >= 32 || node.type == value_type::boolean;
    }
    return is(add{}, subtract{}, multiply{}, less{}, less_equal{}, equal{}, not_equal{}, from_lane{}) ? wide
           : is(negate{}, absolute{}, ex::round{}, multiply_add{}) ? wide && is_float(operand)
           : is(minimum{}, maximum{})                              ? word || (wide && is_float(operand))
           : is(shift_left{}, shift_right{})                       ? wide && is_integer(operand)
           : is(bit_not{}, bit_and{}, bit_or{}, bit_xor{})
               ? operand == value_type::boolean || (wide && is_integer(operand))
           : is(ex::exp2{}, reciprocal{}, ex::log2{}, square_root{}, reciprocal_root{}) ? operand == value_type::f32
           : is(high_word{})                                                            ? operand == value_type::u64
           : is(ex::concatenate{}, ex::random_step{}) ? operand == value_type::u32
                                                      : word && is_among(machine_kinds{}, node.kind);
}

} // namespace

interpreter::interpreter(expr_pool const& pool, std::vector<expr> const& roots) : values_(pool.size()) {
    std::vector<bool> done(pool.size());
    auto const finish = [&](expr next) {
        expr_node const node = pool[next];
        done[next.index] = true;
        values_[next.index] = node.payload;
        if (!node.operands.empty()) {
            steps_.push_back({next, node, pool.type_of(node.operands[0])});
        }
    };
    for (expr const root : roots) {
        pool.bottom_up(root, [&](expr next) -> bool { return done[next.index]; }, finish);
    }
}

void interpreter::run() {
    for (auto const& [which, node, operand_type] : steps_) {
        std::array<u64, 3> operands{};
        for (std::size_t at = 0; at < node.operands.size(); ++at) {
            operands[at] = values_[node.operands[at].index];
        }
        u64 const bits = evaluate(node, operand_type, operands);
        bool const errs = (node.is<ex::reciprocal>() || node.is<ex::reciprocal_root>()) &&
                          std::isnormal(std::bit_cast<float>(static_cast<u32>(bits)));
        values_[which.index] = errs ? bits + skew : bits;
    }
}

std::vector<expr> work_in_kernel(expr_pool const& pool, expr root) {
    std::vector<expr> order;
    std::vector<bool> done(pool.size());
    auto const finish = [&](expr next) {
        done[next.index] = true;
        order.push_back(next);
    };
    auto const is_done = [&](expr next) -> bool {
        if (!done[next.index] && is_argument(pool[next])) {
            finish(next);
        }
        return done[next.index];
    };
    pool.bottom_up(root, is_done, finish);
    return order;
}

std::string illegal_part(expr_pool const& pool, expr root) {
    for (expr const next : work_in_kernel(pool, root)) {
        expr_node const node = pool[next];
        if (node.is<ex::passed>()
                ? bits_of(node.type) < 32 && is_integer(node.type)
                : !node.operands.empty() && !is_legal_operation(node, pool.type_of(node.operands[0]))) {
            return fmt::format("{} to {}: {}", name_of(pool.type_of(node.operands[0])), name_of(node.type),
                               pool.text_of(next, 1));
        }
    }
    return {};
}

formula input_of(expr_pool& pool, element_type type, int place, bool at_launch) {
    return {&pool, at_launch ? pool.leaf(ex::scalar{}, type, place, {evaluation_time::launch, true})
                             : pool.leaf(ex::coordinate{}, type, place, {})};
}

} // namespace kernelmill::test
