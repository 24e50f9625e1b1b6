// Masks and changes of the score that users give km::attention.
#include "attention_case.hpp"
#include "refused.hpp"

namespace km = kernelmill;
using enum km::element_type;
using enum km::test::key_storage;
using km::test::attention_run;
using km::test::variant_kind;

TEST_CASE("each example of a variant matches f64") {
    for (km::device const& where : km::test::devices()) {
        for (variant_kind const variant : {variant_kind::alibi, variant_kind::prefix, variant_kind::documents}) {
            attention_run(where, {.queries = {130},
                                  .keys = {600},
                                  .heads = 1,
                                  .depth = 32,
                                  .width = 32,
                                  .variant = variant,
                                  .options = {.causal = variant != variant_kind::prefix}})
                .check();
        }
    }
}

TEST_CASE("a mask with holes serves decoding from every kind of storage") {
    for (km::device const& where : km::test::devices()) {
        for (km::test::key_storage const storage : {lengths, starts, paged}) {
            attention_run(where,
                          {.queries = {1, 1}, .keys = {700, 30}, .storage = storage, .variant = variant_kind::bands})
                .check();
        }
    }
}

TEST_CASE("a mask reads no page past the end of a full table") {
    for (km::device const& where : km::test::devices()) {
        std::vector values(4 * 16 * 32, km::bf16{3.0});
        std::fill_n(values.begin(), 16 * 32, km::bf16{NAN});
        auto const zeros = where.upload(std::vector(values.size(), km::bf16{0.0}));
        auto const v = where.upload(values);
        auto const pages = where.upload(std::vector<std::int32_t>{1, 2, 3});
        auto out = where.upload(std::vector(32, NAN));
        km::attention(where,
                      {.q = km::view(zeros, {1, 1, 1, 32}),
                       .k = km::view(zeros, {4, 16, 1, 32}),
                       .v = km::view(v, {4, 16, 1, 32}),
                       .out = km::view(out, {1, 1, 1, 32}),
                       .pages = km::view(pages, {1, 3})},
                      {.mask = [](km::attention_place const& at) { return at.key() >= 16; }});
        CHECK(where.download(out) == std::vector(32, 3.0F));
    }
}

TEST_CASE("a list of more than a hundred tiles keeps them all, and a sequence of no keys has none") {
    km::schedule const small = km::schedule{}.tile(km::dimension_value{"key", 32});
    for (km::device const& where : km::test::devices()) {
        for (int const keys : {4500, 0}) {
            attention_run(where, {.queries = {1},
                                  .keys = {keys},
                                  .heads = 1,
                                  .depth = 32,
                                  .width = 32,
                                  .variant = variant_kind::bands,
                                  .options = {.schedule = small}})
                .check();
        }
    }
}

// A weight of 0 would still make NaN of such a value.
TEST_CASE("the tiles that a mask hides are never read") {
    int const keys = 1024;
    int const depth = 32;
    std::vector values(keys * depth, km::bf16{3.0});
    std::fill(values.begin() + 256 * depth, values.begin() + 768 * depth, km::bf16{NAN});
    for (km::device const& where : km::test::devices()) {
        auto const zeros = where.upload(std::vector(keys * depth, km::bf16{0.0}));
        auto const v = where.upload(values);
        auto out = where.upload(std::vector(70 * depth, NAN));
        km::attention(where,
                      {km::view(zeros, {1, 70, 1, depth}), km::view(zeros, {1, keys, 1, depth}),
                       km::view(v, {1, keys, 1, depth}), km::view(out, {1, 70, 1, depth})},
                      {.mask = [](km::attention_place const& at) { return at.key() < 4 || at.key() >= 772; }});
        CHECK(where.download(out) == std::vector(70 * depth, 3.0F));
    }
}

TEST_CASE("a masked attention takes its lists from a caller's workspace") {
    for (km::device const& where : km::test::devices()) {
        attention_run run(where, {.queries = {1},
                                  .keys = {500},
                                  .variant = variant_kind::documents,
                                  .options = {.schedule = km::schedule{}.split(2)}});
        km::program const code = km::prepare_attention(where, run.operands, run.options());
        CHECK(code.steps().size() == 3);
        auto memory = where.upload(std::vector(code.workspace_bytes(), std::byte{0xff}));
        run.options().workspace = {memory.data(), memory.size() - 1};
        CHECK_REFUSED(run.check(), "but this call needs");
        run.options().workspace = {memory.data(), memory.size()};
        km::attention_operands within = run.operands;
        within.sinks = km::view(f32, memory, {2});
        CHECK_REFUSED(km::attention(where, within, run.options()), "overlaps \"sinks\"");
        run.check();
    }
}

TEST_CASE("a variant whose operands do not fit is refused, with the output untouched") {
    for (km::device const& where : km::test::devices()) {
        attention_run run(where, {.variant = variant_kind::documents});
        auto const spare = where.allocate<std::int32_t>(150);
        km::argument const fitting = run.operands.extra[0];
        auto const with = [&](std::vector<km::argument> const& extra, km::attention_options const& options) {
            run.operands.extra = extra;
            km::attention(where, run.operands, options);
        };
        CHECK_REFUSED(with({}, run.options()), "reads \"documents\", but the call has 0");
        CHECK_REFUSED(with({{"documents", km::view(spare, {150})}}, run.options()), "a view with 2 axes of i32");
        CHECK_REFUSED(with({{"documents", km::view(spare, {1, 151})}}, run.options()), "150");
        CHECK_REFUSED(with({fitting, {"slopes", 1}}, run.options()), "\"slopes\", which neither");
        CHECK_REFUSED(with({}, {.mask = [](km::attention_place const& at) { return at.key(); }}),
                      "must give a boolean");
        CHECK_REFUSED(
            with({}, {.score = [](km::attention_place const& at, km::dynamic::value const&) { return at.key(); }}),
            "must give f32");
        attention_run packed(where, {.storage = starts, .variant = variant_kind::prefix});
        packed.options().most_keys = 0;
        CHECK_REFUSED(packed.check(), "most_keys if it has key_starts");
        CHECK(std::ranges::count(run.out(), attention_run::poison) == 70 * 2 * 64);
    }
}
