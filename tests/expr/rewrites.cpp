// Simplifying and legalizing must keep an expression's value, which plain C++ computes beside them.
#include <kernelmill/expr/formula.hpp>
#include <kernelmill/expr/legalize.hpp>

#include <doctest/doctest.h>

#include <array>
#include <map>
#include <random>

using namespace kernelmill::detail;

namespace {

std::uint64_t value_of(expr_pool const& pool, expr root, std::map<expr, std::uint64_t> known) {
    pool.bottom_up(
        root, [&](expr next) { return known.contains(next); },
        [&](expr next) {
            expr_node const node = pool[next];
            std::array<std::uint64_t, 3> operands{};
            std::ranges::transform(node.operands, operands.begin(), [&](expr operand) { return known.at(operand); });
            known[next] =
                node.operands.empty() ? node.payload : evaluate(node, pool.type_of(node.operands[0]), operands);
        });
    return known.at(root);
}

bool is_legal(expr_pool const& pool, expr root) {
    expr_node const node = pool[root];
    bool const computable = is_among(ex::machine_kinds{}, node.kind);
    return is_argument(node) || node.is<ex::coordinate>() ||
           (computable && std::ranges::all_of(node.operands, [&](expr operand) { return is_legal(pool, operand); }));
}

struct twin {
    formula built;
    std::uint32_t plain = 0;
};

class random_expressions {
public:
    explicit random_expressions(std::uint32_t seed) : random_(seed) {
        for (std::uint64_t place = 0; place < 4; ++place) {
            std::uint32_t const most = std::array{7U, 63U, 1000U, 1U << 31U, ~0U}.at(below(5));
            std::uint32_t const multiple = std::array{1U, 1U, 2U, 3U}.at(below(4));
            std::uint32_t const value = (below(3) == 0 ? most : below(most)) / multiple * multiple;
            add_leaf(pool.leaf(ex::coordinate{}, value_type::u32, place,
                               {evaluation_time::execution, place % 2 == 0, most, multiple}),
                     value);
        }
        add_leaf(pool.leaf(ex::extent{}, value_type::u32, 0, {evaluation_time::launch, true}),
                 1 + below(below(2) == 0 ? 100 : ~0U));
    }

    expr_pool pool;
    std::map<expr, std::uint64_t> inputs;

    twin draw(int depth) {
        if (depth == 0) {
            return below(4) == 0 ? constant() : leaves_.at(below(leaves_.size()));
        }
        twin const a = draw(depth - 1);
        twin const b = below(2) == 0 ? constant() : draw(static_cast<int>(below(depth)));
        twin const divisor = below(5) == 0 ? leaves_.back() : constant();
        switch (below(12)) {
        case 0: return {a.built - b.built, a.plain - b.plain};
        case 1: return {a.built ^ b.built, a.plain ^ b.plain};
        case 2: return {select(a.built < b.built, a.built, divisor.built), a.plain < b.plain ? a.plain : divisor.plain};
        case 3:
        case 4: return {a.built * b.built, a.plain * b.plain};
        case 5:
        case 6: return {a.built / divisor.built, a.plain / divisor.plain};
        case 7:
        case 8: return {a.built % divisor.built, a.plain % divisor.plain};
        default: return {a.built + b.built, a.plain + b.plain};
        }
    }

private:
    std::uint32_t below(std::size_t limit) { return random_() % limit; }

    void add_leaf(expr leaf, std::uint32_t value) {
        leaves_.push_back({{&pool, leaf}, value});
        inputs[leaf] = value;
    }

    twin constant() {
        std::uint32_t const value =
            std::array{1U, 2U, 3U, 4U, 6U, 8U, 16U, 24U, 64U, 128U, 1U << 31U, ~0U}.at(below(12));
        return {leaves_.front().built.like(value), value};
    }

    std::mt19937 random_;
    std::vector<twin> leaves_;
};

} // namespace

TEST_CASE("random integer expressions keep their value, and their facts hold") {
    for (std::uint32_t seed = 0; seed < 20'000; ++seed) {
        CAPTURE(seed);
        random_expressions source(seed);
        twin const drawn = source.draw(4);
        expr_facts const facts = source.pool.facts_of(drawn.built);
        REQUIRE(value_of(source.pool, drawn.built, source.inputs) == drawn.plain);
        REQUIRE(drawn.plain <= facts.most);
        REQUIRE((facts.multiple == 0 ? drawn.plain : drawn.plain % facts.multiple) == 0);

        expr const wide = legalizer(source.pool)(drawn.built.as(value_type::u64) * 6);
        REQUIRE(is_legal(source.pool, wide));
        REQUIRE(value_of(source.pool, wide, source.inputs) == 6ULL * drawn.plain);
    }
}

TEST_CASE("division by a launch-time value is exact beside every kind of multiple") {
    expr_pool pool;
    formula const dividend{&pool, pool.leaf(ex::workgroup{}, value_type::u32, 0, {})};
    formula const divisor{&pool, pool.leaf(ex::extent{}, value_type::u32, 0, {evaluation_time::launch, true})};
    expr const quotient = legalizer(pool)(dividend / divisor);
    for (std::uint32_t const by :
         {1U, 2U, 3U, 7U, 641U, 2000U, 65'535U, 65'537U, (1U << 31U) - 1, (1U << 31U) + 1, ~0U}) {
        for (std::uint32_t const near : {0U, 13'311'999U, 1U << 24U, 1U << 31U, ~0U}) {
            for (std::uint32_t step = 0; step < 48; ++step) {
                std::uint32_t const value = (near / by + step / 3 - 8) * by + step % 3 - 1;
                REQUIRE(value_of(pool, quotient, {{dividend, value}, {divisor, by}}) == value / by);
            }
        }
    }
}

TEST_CASE("addresses that differ by a constant share the rest") {
    expr_pool pool;
    formula const lane{&pool, pool.leaf(ex::lane{}, value_type::u32, 0, {evaluation_time::execution, false, 63})};
    auto const address = [&](int block) {
        formula const row = lane % 16 + 16 * block;
        return split_constant(pool, row * 128 + ((lane / 16) ^ (row % 8)) * 16);
    };
    CHECK(address(3).rest == address(0).rest);
    CHECK(address(3).constant == 3 * 16 * 128);
}
