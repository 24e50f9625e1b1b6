// Every function and conversion, expanded and made legal, then run on the host against the plain reference.
#include "interpreter.hpp"
#include "samples.hpp"

#include <kernelmill/expr/expand.hpp>

#include <doctest/doctest.h>

using namespace kernelmill;
using namespace kernelmill::detail;

namespace {

/// Which operands are known at launch.
enum class known_early : std::uint8_t { none, last, all };

/// The first row of `columns` on which the expansion is wrong, or nothing.
std::string fault_of_expansion(test::typed_function tested, known_early early,
                               std::vector<std::vector<u64>> const& columns, int skew = 0) {
    expr_pool pool;
    std::vector<element_type> const types = tested.operand_types();
    lean_vector<formula> inputs(types.size());
    for (std::size_t at = 0; at < types.size(); ++at) {
        bool const at_launch = early == known_early::all || (early == known_early::last && at + 1 == types.size());
        inputs[at] = test::input_of(pool, types[at], static_cast<int>(at), at_launch);
    }
    expr const legal = legalizer(pool)(expand_function(tested.which, inputs, tested.result_type()));
    REQUIRE(pool.type_of(legal) == tested.result_type());
    test::interpreter host(pool, {legal});
    host.skew = skew;
    for (std::size_t row = 0; row < columns[0].size(); ++row) {
        std::array<test::number, 3> given{};
        for (std::size_t at = 0; at < types.size(); ++at) {
            given.at(at) = test::number_of(types[at], host[inputs[at]] = columns[at][row]);
        }
        host.run();
        test::number const found = test::number_of(tested.result_type(), host[legal]);
        if (auto const right = test::apply_plainly(tested.which, tested.shared, given[0], given[1], given[2]);
            !right.has(found)) {
            return fmt::format("{} on {} of {}, {}, {} gives {}, not {} to {}", rule_of(tested.which).name,
                               name_of(tested.shared), given[0], given[1], given[2], found, right.lowest,
                               right.highest);
        }
    }
    return test::illegal_part(pool, legal);
}

/// Dividends beside the multiples of each divisor, the last multiples among them.
std::vector<std::vector<u64>> hard_divisions(element_type type, int divisors, std::mt19937_64& random) {
    std::vector<std::vector<u64>> columns(2);
    for (int drawn = 0; drawn < divisors; ++drawn) {
        u64 const by = std::max<u64>(1, test::draw_bits(type, random));
        for (u64 const near : {highest_bits(type), test::draw_bits(type, random)}) {
            u64 const multiple = near / by * by;
            columns[0].insert(columns[0].end(), {near, multiple, (multiple - 1) & all_bits(type)});
            columns[1].insert(columns[1].end(), 3, by);
        }
    }
    return columns;
}

constexpr element_type divided_types[]{element_type::u32, element_type::i32, element_type::u64, element_type::i64};

} // namespace

TEST_CASE("every function expands to legal work with the stated result, at launch and in the kernel") {
    std::mt19937_64 random(1);
    for (test::typed_function const tested : test::all_functions()) {
        auto const columns = test::sample_operands(tested.operand_types(), 500, random);
        for (known_early const early : {known_early::none, known_early::last, known_early::all}) {
            CHECK(fault_of_expansion(tested, early, columns) == "");
        }
    }
}

TEST_CASE("every conversion expands to legal work that rounds once, at launch and in the kernel") {
    std::mt19937_64 random(2);
    for (auto const [how, from, to] : test::all_conversions()) {
        for (bool const at_launch : {false, true}) {
            expr_pool pool;
            formula const input = test::input_of(pool, from, 0, at_launch);
            expr const legal = legalizer(pool)(expand_conversion(how, input, input.type(), to));
            std::string fault = test::illegal_part(pool, legal);
            test::interpreter host(pool, {legal, input});
            for (auto const columns = test::sample_operands({from}, 1000, random); u64 const bits : columns[0]) {
                test::number const given = test::number_of(from, host[input] = bits);
                host.run();
                test::number const found = test::number_of(to, host[legal]);
                if (auto const right = test::convert_plainly(how, from, given, to);
                    right && !test::allowed{*right, *right}.has(found)) {
                    fault = fmt::format("conversion {} of {} from {} to {} gives {}, not {}", static_cast<int>(how),
                                        given, name_of(from), name_of(to), found, *right);
                }
            }
            CHECK(fault == "");
        }
    }
}

TEST_CASE("integer division is exact beside the multiples of any divisor, whatever the reciprocal's error") {
    std::mt19937_64 random(3);
    for (element_type const type : divided_types) {
        auto const columns = hard_divisions(type, 1500, random);
        for (function const which : {function::divide, function::modulo}) {
            CHECK(fault_of_expansion({which, type}, known_early::last, columns) == "");
            CHECK(fault_of_expansion({which, type}, known_early::none, columns, 2) == "");
            CHECK(fault_of_expansion({which, type}, known_early::none, columns, -2) == "");
        }
    }
}

TEST_CASE("integer division by a constant is exact, and needs no reciprocal") {
    std::mt19937_64 random(4);
    for (element_type const type : divided_types) {
        auto const columns = hard_divisions(type, 300, random);
        expr_pool pool;
        formula const dividend = test::input_of(pool, type, 0);
        for (std::size_t row = 0; row < columns[0].size(); ++row) {
            expr const quotient = legalizer(pool)(dividend / columns[1][row]);
            test::interpreter host(pool, {quotient, dividend});
            host.skew = 1 << 20;
            host[dividend] = columns[0][row];
            host.run();
            REQUIRE(test::apply_plainly(function::divide, type, test::number_of(type, columns[0][row]),
                                        test::number_of(type, columns[1][row]), 0)
                        .has(test::number_of(type, host[quotient])));
        }
    }
}

TEST_CASE("the f64 functions keep their bounds whatever the error of their f32 estimates") {
    std::mt19937_64 random(5);
    for (test::typed_function const tested : test::all_functions()) {
        if (tested.shared == element_type::f64 && test::is_approximate(tested.which, tested.shared)) {
            for (int const skew : {-2, 2}) {
                auto const columns = test::sample_operands(tested.operand_types(), 10'000, random);
                CHECK(fault_of_expansion(tested, known_early::none, columns, skew) == "");
            }
        }
    }
}
