// What the rewrites are for: sharing, few instructions, few registers, and linear time.
#include "interpreter.hpp"

#include <kernelmill/expr/expand.hpp>

#include <doctest/doctest.h>

#include <cmath>

using namespace kernelmill;
using namespace kernelmill::detail;

namespace {

/// The kinds of a legal expression's operations in the kernel, in order.
std::string instructions_for(formula whole) {
    std::string names;
    for (expr const next : test::work_in_kernel(*whole.pool, legalizer(*whole.pool)(whole))) {
        if (expr_node const node = (*whole.pool)[next]; !node.operands.empty()) {
            names += (names.empty() ? "" : " ") + std::string(kind_name(node.kind));
        }
    }
    return names;
}

/// The most results of operations that wait to be used at one time.
int most_live_results(expr_pool const& pool, expr root) {
    std::vector<expr> const order = test::work_in_kernel(pool, root);
    std::vector<bool> live(pool.size());
    int count = 1;
    int most = 1;
    for (std::size_t at = order.size(); at-- > 0;) {
        expr_operands const operands = pool[order[at]].operands;
        count -= operands.empty() ? 0 : 1;
        for (expr const operand : operands) {
            count += live[operand.index] || pool[operand].operands.empty() ? 0 : 1;
            live[operand.index] = true;
        }
        most = std::max(most, count);
    }
    return most;
}

} // namespace

TEST_CASE("addresses that differ by a constant share the rest") {
    expr_pool pool;
    formula const lane{&pool, pool.leaf(ex::lane{}, value_type::u32, 0, {evaluation_time::execution, false, 63})};
    auto const address = [&](int block) {
        formula const row = lane % 16 + 16 * block;
        return split_constant(pool, row * 128 + ((lane / 16) ^ (row % 8)) * 16);
    };
    CHECK(address(3).rest == address(0).rest);
    CHECK(address(3).constant == 3 * 16 * 128);
    CHECK(split_constant(pool, lane + 4 - 8).constant == 0);
}

TEST_CASE("integer work is reassociated and shared, and float work is only shared") {
    expr_pool pool;
    formula const a = test::input_of(pool, value_type::i64, 0);
    formula const b = test::input_of(pool, value_type::i64, 1);
    CHECK(((a + 3) * 2 - (b + a) - 6).root == (a - b).root);
    formula const x = test::input_of(pool, value_type::f32, 2);
    formula const y = test::input_of(pool, value_type::f32, 3);
    CHECK(instructions_for(x * y + y * x) == "multiply add");
    CHECK(instructions_for(x + 1 + 2) == "add add");
    CHECK(instructions_for((x + 0) * 0 - x) == "add multiply subtract");
}

TEST_CASE("common patterns take one instruction") {
    expr_pool pool;
    formula const a = test::input_of(pool, value_type::u32, 0);
    formula const b = test::input_of(pool, value_type::u32, 1);
    formula const c = test::input_of(pool, value_type::u32, 2);
    CHECK(instructions_for(a * 8 + b) == "shift_add");
    CHECK(instructions_for((a + b) << (c & 31)) == "bit_and add_shift");
    CHECK(instructions_for((a + b) * 4) == "add_shift");
    CHECK(instructions_for((a + b - c) * 5) == "add subtract multiply");
    CHECK(instructions_for(a / 16 % 8) == "extract_bits");
    CHECK(instructions_for(a / 10) == "multiply_high shift_right");
    CHECK(instructions_for(expand_function(function::combine_bits, {a, b, c}, a.type())) == "combine_bits");
    CHECK(instructions_for(expand_function(function::shift_right, {a, a.like(3)}, a.type())) == "shift_right");
    for (formula const x : {a, test::input_of(pool, value_type::i32, 3)}) {
        CHECK(instructions_for(expand_function(function::extract_bits, {x, a.like(3), a.like(5)}, x.type())) ==
              "extract_bits");
    }
}

TEST_CASE("a place that cannot start a block is known not to") {
    expr_pool pool;
    formula const lane = test::input_of(pool, value_type::u32, 0);
    CHECK(pool.constant_of((lane * 8 + 19) % 32 < 3) == 0U);
    CHECK_FALSE(pool.constant_of((lane * 8 + 19) % 32 < 4));
    CHECK_FALSE(pool.constant_of((lane * 8 + 16) % 32 < 1));
    // This sum wraps to 0.
    CHECK_FALSE(pool.constant_of((lane * 3 + 1) % 6 < 1));
}

TEST_CASE("costly launch-time work is passed in, and cheap work is not") {
    expr_pool pool;
    formula const scale = test::input_of(pool, value_type::f64, 0, true);
    formula const x = test::input_of(pool, value_type::f64, 1);
    CHECK(instructions_for(x * expand_function(function::rsqrt, {scale}, scale.type())) == "passed multiply");
    formula const count = test::input_of(pool, value_type::i64, 2, true);
    CHECK(instructions_for(count / 7 + 1) == "passed add");
}

TEST_CASE("a chain of 2,000 additions takes linear work, and few registers whichever way it leans") {
    for (value_type const type : {value_type::i32, value_type::u64, value_type::f32}) {
        expr_pool pool;
        std::vector<formula> inputs(2000);
        formula sum = test::input_of(pool, type, -1).like(0);
        for (int place = 0; formula& input : inputs) {
            input = test::input_of(pool, type, place++);
            sum = place % 2 == 0 ? sum + input * input : input * input + sum;
        }
        expr const legal = legalizer(pool)(sum);
        CHECK(pool.size() < 10 * inputs.size());
        CHECK(pool.coordinates_in(legal).size() == inputs.size());
        CHECK(most_live_results(pool, legal) <= 3);
        test::interpreter host(pool, {legal});
        for (formula const input : inputs) {
            host[input] = encode(type, 3);
        }
        host.run();
        CHECK(decode(type, host[legal]) == 9 * 2000);
    }
}

TEST_CASE("launch-time work beyond the host's share stays in the kernel, and no approximation is made on both") {
    expr_pool pool;
    legalizer legalize(pool);
    formula const scale = test::input_of(pool, value_type::f32, 0, true);
    auto const power = [&](int step) { return (scale + step).apply(ex::exp2{}); };
    expr const first = legalize(power(-1) * 3);
    std::size_t passed = 0;
    for (int step = 0; step < 500; ++step) {
        passed += pool[legalize(power(step))].is<ex::passed>() ? 1 : 0;
    }
    CHECK(pool[first].is<ex::passed>());
    CHECK(passed == legalizer::most_passed_values - 2);
    CHECK(pool[legalize(power(-1))].is<ex::passed>());

    formula const dividend = test::input_of(pool, value_type::u32, 1);
    formula const divisor = test::input_of(pool, value_type::u32, 2, true);
    expr const quotient = legalize(dividend / divisor);
    CHECK(test::illegal_part(pool, quotient) == "");
    test::interpreter host(pool, {quotient});
    host[dividend] = 1000;
    host[divisor] = 7;
    host.run();
    CHECK(host[quotient] == 142);
}
