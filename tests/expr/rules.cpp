// Each rewrite rule, on its own, on random operations that no rule has touched: it must fire, and keep the value.
#include "interpreter.hpp"
#include "samples.hpp"

#include <kernelmill/expr/expand.hpp>

#include <doctest/doctest.h>

#include <cmath>

using namespace kernelmill;
using namespace kernelmill::detail;

namespace {

/// A pool of operations on a few leaves, mostly of one type.
class random_pool {
public:
    explicit random_pool(std::uint64_t seed)
        : random_(seed), main_(seed % 4 == 1 ? value_type::u32 : test::pick(test::all_types, random_)) {
        bool const like_addresses = is_integer(main_) && seed % 3 == 0;
        for (int count = 0; count < 12; ++count) {
            static_cast<void>(like_addresses ? draw_offset() : draw(main_, 3));
        }
    }

    expr_pool pool;

    /// Gives each leaf a value that its facts allow.
    void draw_inputs(test::interpreter& host) {
        for (expr const leaf : leaves_) {
            expr_facts const facts = pool.facts_of(leaf);
            u64 const bits = test::draw_bits(pool.type_of(leaf), random_);
            u64 const within = bits <= facts.most ? bits : one_in(3) ? facts.most : bits % facts.most;
            host[leaf] = within / facts.multiple * facts.multiple;
        }
    }

private:
    bool one_in(int chances) { return random_() % chances == 0; }
    expr_kind any_of(std::initializer_list<expr_kind> kinds) { return kinds.begin()[random_() % kinds.size()]; }

    expr draw_leaf(value_type type) {
        if (one_in(3)) {
            return pool.constant(type, one_in(2) ? test::draw_bits(type, random_) : small_number(type));
        }
        std::uint64_t const place = random_() % 4;
        expr_facts facts{place == 0 ? evaluation_time::launch : evaluation_time::execution, place < 2};
        if (is_integer(type)) {
            facts.most = test::pick(std::array<u64, 6>{3, 7, 63, 1000, highest_bits(type), ~0ULL}, random_);
            facts.multiple = test::pick(std::array{1, 1, 2, 3}, random_);
        }
        leaves_.push_back(pool.leaf(place == 0 ? expr_kind{ex::scalar{}} : ex::coordinate{}, type, place, facts));
        return leaves_.back();
    }

    u64 small_number(value_type type) {
        return encode(type,
                      test::pick(std::array{0.0, -0.0, 1.0, 2.0, 3.0, 4.0, 8.0, 15.0, 16.0, 24.0, 64.0}, random_));
    }

    expr draw_index(int depth) {
        if (depth == 0) {
            return draw_leaf(main_);
        }
        expr_kind const kind = any_of({ex::add{}, ex::add{}, ex::multiply{}, ex::divide{}, ex::modulo{}});
        bool const varies = kind.is<ex::add>() ? !one_in(4) : one_in(8);
        expr const left = draw_index(static_cast<int>(random_() % 3 == 0 ? 0 : depth - 1));
        return pool.operation(kind, main_,
                              {left, varies ? draw_index(depth - 1) : pool.constant(main_, small_number(main_))});
    }

    expr draw_offset() {
        expr const index = pool.operation(
            ex::add{}, main_, {draw_index(static_cast<int>(random_() % 5)), pool.constant(main_, small_number(main_))});
        return one_in(2) ? pool.operation(ex::convert{}, value_type::u64, {index})
                         : pool.operation(ex::multiply{}, main_, {index, draw_leaf(main_)});
    }

    expr draw_conversion(value_type type, int depth) {
        test::typed_conversion drawn;
        do {
            drawn = test::pick(test::all_conversions(), random_);
        } while (drawn.to != type || (drawn.how != conversion::bits && one_in(2)));
        expr_kind const kind = drawn.how == conversion::bits ? expr_kind{ex::reinterpret{}} : ex::convert{};
        return pool.operation(kind, type, {draw(drawn.from, depth - 1)});
    }

    /// An f32 that goes to the code of a small float, and back.
    expr draw_recoded(int depth) {
        using enum element_type;
        expr const type =
            pool.constant(u32, static_cast<std::uint64_t>(test::pick(std::array{e4m3, e5m2, e4m3fnuz, e2m1}, random_)));
        return pool.operation(ex::from_code{}, f32,
                              {pool.operation(ex::to_code{}, u8, {draw(f32, depth - 1), type}), type});
    }

    expr draw_comparison(int depth) {
        value_type const type = test::pick(test::all_types, random_);
        expr_kind const kind = type == value_type::boolean || one_in(3) ? any_of({ex::equal{}, ex::not_equal{}})
                                                                        : any_of({ex::less{}, ex::less_equal{}});
        expr const left = draw(type, static_cast<int>(random_() % depth));
        return pool.operation(kind, value_type::boolean, {left, draw(type, 0)});
    }

    expr draw_shift(value_type type, int depth) {
        expr count = pool.constant(value_type::u32, one_in(8) ? 0 : random_() % bits_of(type));
        if (one_in(4)) {
            count = pool.operation(ex::bit_and{}, value_type::u32, {draw_leaf(value_type::u32), count});
        }
        return pool.operation(any_of({ex::shift_left{}, ex::shift_right{}}), type, {draw(type, depth - 1), count});
    }

    /// Shapes that chance would seldom give.
    expr draw_idiom(value_type type, int depth) {
        formula const x{&pool, draw(type, depth - 1)};
        formula const y{&pool, draw_leaf(type)};
        switch (random_() % 5) {
        case 0: return expand_function(function::combine_bits, {y, x, {&pool, draw_leaf(type)}}, type);
        case 1: return pool.operation(ex::bit_and{}, type, {draw_shift(type, 1), x.like((1 << random_() % 8) - 1)});
        case 2: return (x + y) * small_number(type);
        default: break;
        }
        expr const pair = one_in(2) ? draw_leaf(value_type::u64) : concatenate_words(x.low_word(), y.low_word());
        expr const word = pool.operation(any_of({ex::convert{}, ex::high_word{}}), value_type::u32, {pair});
        return formula{&pool, word}.as(type);
    }

    expr draw_arithmetic(value_type type, int depth) {
        using namespace ex;
        expr const left = draw(type, depth - 1);
        if (one_in(4)) {
            expr_kind const kind = is_float(type) ? any_of({negate{}, absolute{}, ex::round{}}) : bit_not{};
            return pool.operation(kind, type, {left});
        }
        expr_kind const kind =
            type == value_type::boolean || (is_integer(type) && one_in(3)) ? any_of({bit_and{}, bit_or{}, bit_xor{}})
            : is_integer(type) && one_in(3) ? any_of({divide{}, divide{}, modulo{}, multiply_high{}})
                                            : any_of({add{}, add{}, subtract{}, multiply{}, minimum{}, maximum{}});
        return pool.operation(kind, type, {left, one_in(16) ? left : draw(type, static_cast<int>(random_() % depth))});
    }

    expr draw(value_type type, int depth) {
        if (depth == 0) {
            return draw_leaf(type);
        }
        switch (random_() % 12) {
        case 0:
        case 1: return type == value_type::f32 && one_in(4) ? draw_recoded(depth) : draw_conversion(type, depth);
        case 2: return pool.operation(ex::select{}, type, {draw(value_type::boolean, 1), draw(type, 1), draw(type, 0)});
        case 3:
            return one_in(4) ? pool.operation(ex::from_lane{}, type, {draw(type, 1), pool.constant(value_type::u32, 1)})
                             : draw_arithmetic(type, depth);
        case 4:
        case 5:
        case 6:
            return is_float(type)      ? draw_arithmetic(type, depth)
                   : !is_integer(type) ? draw_comparison(depth)
                   : one_in(3)         ? draw_idiom(type, depth)
                                       : draw_shift(type, depth);
        default: return draw_arithmetic(type, depth);
        }
    }

    std::mt19937_64 random_;
    value_type main_;
    std::vector<expr> leaves_;
};

std::vector<expr> everything_in(expr_pool const& pool) {
    std::vector<expr> all(pool.size());
    for (std::uint32_t at = 0; at < pool.size(); ++at) {
        all[at].index = at;
    }
    return all;
}

bool is_same_value(value_type type, u64 before, u64 after) {
    return before == after || (is_float(type) && std::isnan(decode(type, before)) && std::isnan(decode(type, after)));
}

struct trial {
    int fired = 0;
    std::string fault;
};

struct firing {
    trial* of = nullptr;
    expr before;
    expr after;
};

/// Runs the whole pool on some inputs. Gives the text of an expression whose facts do not hold, or nothing.
std::string compare_values(random_pool& source, std::vector<firing> const& firings) {
    expr_pool const& pool = source.pool;
    std::vector<expr> const all = everything_in(pool);
    test::interpreter host(pool, all);
    for (int inputs = 0; inputs < 12; ++inputs) {
        source.draw_inputs(host);
        host.run();
        for (auto const [of, before, after] : firings) {
            value_type const type = pool.type_of(before);
            if (pool.type_of(after) != type || !is_same_value(type, host[before], host[after])) {
                of->fault = fmt::format("{} {} = {:#x} became {} = {:#x}", name_of(type), pool.text_of(before),
                                        host[before], pool.text_of(after), host[after]);
            }
        }
        for (expr const next : all) {
            expr_facts const facts = pool.facts_of(next);
            if (host[next] > facts.most || (facts.multiple == 0 ? host[next] : host[next] % facts.multiple) != 0) {
                return fmt::format("{} {} = {:#x}", name_of(pool.type_of(next)), pool.text_of(next), host[next]);
            }
        }
    }
    return {};
}

} // namespace

TEST_CASE("every rewrite rule fires, keeps the value, and leaves facts that hold") {
    std::vector<rewrite_rule> rules;
    for (rule_list const some :
         {identity_rules(), sum_rules(), type_rules(), conversion_rules(), division_rules(), instruction_rules()}) {
        rules.insert(rules.end(), some.begin(), some.end());
    }
    std::vector<trial> trials(rules.size());
    for (std::uint64_t seed = 0; seed < 12'000; ++seed) {
        random_pool source(seed);
        std::vector<firing> firings;
        for (expr const before : everything_in(source.pool)) {
            expr_node const node = source.pool[before];
            rule_site const site{source.pool, node.kind, node.type, node.operands, seed % 2 == 0};
            for (std::size_t at = 0; at < rules.size(); ++at) {
                if (expr const after = apply_first({&rules[at], 1}, site); after && after != before) {
                    ++trials[at].fired;
                    firings.push_back({&trials[at], before, after});
                }
            }
        }
        REQUIRE(compare_values(source, firings) == "");
    }
    for (std::size_t at = 0; at < rules.size(); ++at) {
        INFO(std::string(rules[at].name));
        CHECK(trials[at].fired >= 30);
        CHECK(trials[at].fault == "");
    }
}

TEST_CASE("all the rules together keep the value, and leave only legal work") {
    trial whole;
    for (std::uint64_t seed = 20'000; seed < 25'000; ++seed) {
        random_pool source(seed);
        expr_pool& pool = source.pool;
        legalizer legalize(pool);
        std::vector<firing> firings;
        std::vector<expr> rebuilt = everything_in(pool);
        std::vector<bool> shows_nan_bits(rebuilt.size());
        for (expr& next : rebuilt) {
            expr const before = next;
            expr_node node = pool[before];
            bool unspecified = node.is<ex::reinterpret>() && is_float(pool.type_of(node.operands[0]));
            for (expr& operand : node.operands) {
                unspecified = unspecified || shows_nan_bits[operand.index];
                operand = rebuilt[operand.index];
            }
            next = node.operands.empty() ? before : simplified(pool, node.kind, node.type, node.operands);
            shows_nan_bits[before.index] = unspecified;
            REQUIRE(test::illegal_part(pool, legalize(next)) == "");
            if (!unspecified) {
                firings.push_back({&whole, before, legalize(next)});
            }
        }
        REQUIRE(compare_values(source, firings) == "");
        REQUIRE(whole.fault == "");
    }
}
