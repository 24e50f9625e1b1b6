// km::attention against f64: the cases that other kernels have got wrong, random ones, and its refusals.
#include "attention_case.hpp"
#include "cuda_calls.hpp"
#include "refused.hpp"

namespace km = kernelmill;
using enum km::element_type;
using enum km::test::key_storage;
using km::test::attention_case;
using km::test::attention_run;

namespace {

void check(attention_case const& given) {
    for (km::device const& where : km::test::devices()) {
        attention_run(where, given).check();
    }
}

attention_case random_case(unsigned seed) {
    std::mt19937 random(seed);
    auto const below = [&](int end) { return static_cast<int>(random() % end); };
    auto const one_of = [&](std::vector<int> const& choices) { return choices[random() % choices.size()]; };
    attention_case drawn{.seed = seed};
    drawn.kv_heads = 1 + below(2);
    drawn.heads = drawn.kv_heads * one_of({1, 1, 2, 3, 4});
    drawn.depth = one_of({32, 64, 64, 128, 8 * (4 + below(29))});
    drawn.width = below(3) == 0 ? 8 * (4 + below(29)) : drawn.depth;
    drawn.ragged = below(3) == 0;
    drawn.storage = static_cast<km::test::key_storage>(below(4));
    drawn.page = one_of({1, 5, 16, 16, 128});
    drawn.type = below(2) == 0 ? f16 : bf16;
    drawn.cache = below(6) == 0 ? std::optional{below(2) == 0 ? e4m3 : i8} : std::nullopt;
    drawn.lse = below(2) == 0;
    drawn.sinks = below(4) == 0;
    drawn.gap = one_of({0, 0, 0, 0, 8, 3});
    int const most_queries = one_of({1, 4, 40, 200});
    drawn.queries.assign(1 + below(most_queries > 100 ? 2 : 3), 1 + below(most_queries));
    drawn.keys.assign(drawn.queries.size(), 1 + below(one_of({70, 420})));
    for (std::size_t at = 1; at < drawn.queries.size(); ++at) {
        drawn.queries[at] = drawn.ragged ? below(most_queries + 1) : drawn.queries[0];
        drawn.keys[at] = drawn.storage != dense ? below(300) : drawn.keys[0];
    }
    drawn.options.causal = below(2) == 0;
    drawn.options.window = below(4) == 0 ? 1 + below(200) : 0;
    drawn.options.soft_cap = below(5) == 0 ? 2.5 : 0;
    drawn.options.scale = below(5) == 0 ? std::optional{0.1 * (below(4) - 1)} : std::nullopt;
    drawn.options.most_queries = below(2) == 0 ? std::ranges::max(drawn.queries) : 0;
    drawn.options.schedule = below(4) == 0 ? km::schedule{}.split(1 + below(5)) : km::schedule{};
    drawn.variant = static_cast<km::test::variant_kind>(below(2) == 0 ? 0 : 1 + below(4));
    return drawn;
}

} // namespace

TEST_CASE("attention gives the true result after a masked start, and 0 for a query with no key") {
    check({.queries = {140}, .keys = {400}, .heads = 1, .options = {.window = 33}});
    check({.queries = {300}, .keys = {5}, .heads = 1, .depth = 32, .width = 32, .options = {.causal = true}});
}

TEST_CASE("the causal diagonal ends at the last key") {
    for (int const keys : {127, 129, 300}) {
        check({.queries = {5}, .keys = {keys}, .heads = 4, .options = {.causal = true}});
    }
}

TEST_CASE("one call serves prefill, decoding and an empty sequence, with NaN in all unused slots") {
    for (km::test::key_storage const storage : {lengths, starts, paged}) {
        check({.queries = {70, 1, 0, 2},
               .keys = {70, 200, 9, 0},
               .ragged = true,
               .storage = storage,
               .options = {.causal = true}});
    }
}

TEST_CASE("more parts than tiles of keys are right, and give the same bits on every run") {
    for (km::device const& where : km::test::devices()) {
        attention_run run(where, {.queries = {1, 1},
                                  .keys = {300, 20},
                                  .heads = 4,
                                  .storage = paged,
                                  .sinks = true,
                                  .options = {.schedule = km::schedule{}.split(9)}});
        run.check();
        std::vector<double> const first = run.out();
        run.check();
        CHECK(run.out() == first);
    }
}

TEST_CASE("a second call of the same shape fills its own output") {
    for (km::device const& where : km::test::devices()) {
        attention_case const decoding{.queries = {1, 1}, .keys = {64, 64}, .heads = 8, .kv_heads = 2};
        attention_run first(where, decoding);
        attention_run second(where, decoding);
        first.check();
        second.check();
    }
}

TEST_CASE("a long prefill of depth 128 runs through the steady loop") {
    check({.queries = {256}, .keys = {900}, .heads = 1, .depth = 128, .width = 128, .options = {.causal = true}});
}

TEST_CASE("latent attention has one kv head, and depths of 576 and 512") {
    check({.queries = {1}, .keys = {70}, .heads = 16, .depth = 576, .width = 512, .storage = paged});
}

TEST_CASE("scores as large as f16 allows give the value of the greatest") {
    check({.queries = {9}, .keys = {150}, .heads = 1, .type = f16, .spread = 2e4});
}

TEST_CASE("a page or a length that is out of range reads nothing outside a view") {
    for (km::device const& where : km::test::devices()) {
        attention_run run(where, {.queries = {1, 1}, .keys = {40, 40}, .storage = paged});
        auto const pages = where.upload(std::vector<std::int32_t>{1 << 30, -7, 9, 99, 8, -1});
        auto const given = where.upload(std::vector<std::int32_t>{1 << 30, -5});
        run.operands.pages = km::view(pages, {2, 3});
        run.operands.key_lengths = km::view(given, {2});
        km::attention(where, run.operands);
        CHECK(std::ranges::count(run.out(), 0.0) == 2 * 2 * 64);
    }
}

TEST_CASE("two sequences share a page that lies past 4 GiB") {
    int const slots = 16;
    int const depth = 64;
    std::int64_t const pitch = (std::int64_t{1} << 30U) + 4096;
    for (km::device const& where : km::test::devices()) {
        // With keys of zero, a result is the mean of its values. Those of each page are its number, plus 1.
        auto values = where.allocate<km::bf16>(2 * pitch + slots * depth);
        for (int page = 0; page < 3; ++page) {
            where.write(values, page * pitch, std::vector(slots * depth, km::bf16{page + 1.0}));
        }
        auto const zeros = where.upload(std::vector(3 * slots * depth, km::bf16{0.0}));
        auto const pages = where.upload(std::vector<std::int32_t>{2, 0, -1, 1, 2, -1});
        auto const counts = where.upload(std::vector<std::int32_t>{2 * slots, 2 * slots});
        auto out = where.upload(std::vector(2 * depth, NAN));
        km::attention(where, {.q = km::view(zeros, {2, 1, 1, depth}),
                              .k = km::view(zeros, {3, slots, 1, depth}),
                              .v = km::view(values, {3, slots, 1, depth}, {pitch, depth, depth, 1}),
                              .out = km::view(out, {2, 1, 1, depth}),
                              .key_lengths = km::view(counts, {2}),
                              .pages = km::view(pages, {2, 3})});
        std::vector expected(depth, 2.0F);
        expected.resize(2 * depth, 2.5F);
        CHECK(where.download(out) == expected);
    }
}

TEST_CASE("a captured attention is replayed with other lengths") {
    using km::test::call_driver;
    std::optional<km::device> const where = km::test::first_cuda_device();
    if (!where) {
        return;
    }
    void* context = nullptr;
    CUstream_st* stream = nullptr;
    call_driver("cuDevicePrimaryCtxRetain", &context, 0);
    call_driver("cuCtxPushCurrent_v2", context);
    call_driver("cuStreamCreate", &stream, 0U);
    for (auto const variant : {km::test::variant_kind::none, km::test::variant_kind::bands}) {
        attention_run run(*where, {.queries = {70, 1},
                                   .keys = {900, 2000},
                                   .ragged = true,
                                   .storage = paged,
                                   .variant = variant,
                                   .options = {.causal = true, .stream = stream}});
        auto counts = where->allocate<std::int32_t>(2);
        run.operands.key_lengths = km::view(counts, {2});
        km::test::graph_instance const graph(stream, [&] { km::attention(*where, run.operands, run.options()); });
        for (std::vector<int> const& keys : {std::vector{900, 2000}, {75, 1}, {0, 1025}}) {
            where->write(counts, 0, keys);
            run.shorten_keys(keys);
            graph.launch(stream);
            run.check_result();
        }
    }
    call_driver("cuStreamDestroy_v2", stream);
    call_driver("cuCtxPopCurrent_v2", &context);
    call_driver("cuDevicePrimaryCtxRelease_v2", 0);
}

TEST_CASE("persistent workgroups take every causal tile once, in either order") {
    for (km::device const& where : km::test::devices()) {
        for (int const workgroups : {2, 5}) {
            km::schedule const few = km::schedule{}
                                         .tile(km::dimension_value{"query", 64})
                                         .options({.persistent = km::persistence::on, .most_workgroups = workgroups});
            attention_run(where, {.queries = {150, 150},
                                  .keys = {150, 150},
                                  .heads = 3,
                                  .depth = 32,
                                  .width = 32,
                                  .options = {.causal = true, .schedule = few}})
                .check();
        }
    }
}

TEST_CASE("random attentions match f64") {
    std::vector<km::device> const all = km::test::every_device();
    unsigned const count = km::test::is_long_run() ? 600 : km::test::names_devices() ? 72 : 30;
    for (unsigned seed = 0; seed < count && !all.empty(); ++seed) {
        attention_case const drawn = random_case(seed);
        INFO("seed ", seed, ": ", drawn.queries[0], " queries of ", drawn.heads, " heads, depths ", drawn.depth,
             " and ", drawn.width, ", gap ", drawn.gap, ", storage ", static_cast<int>(drawn.storage), ", ragged ",
             drawn.ragged, ", variant ", static_cast<int>(drawn.variant));
        CHECK_NOTHROW(attention_run(all[seed % all.size()], drawn).check());
    }
}

TEST_CASE("an attention whose operands do not fit together is refused, with its output untouched") {
    for (km::device const& where : km::test::devices()) {
        attention_run run(where, {.heads = 4, .kv_heads = 2});
        auto const spare = where.allocate<km::bf16>(150 * 3 * 64);
        auto const with = [&](km::operand km::attention_operands::* member, km::operand const& given) {
            km::attention_operands changed = run.operands;
            changed.*member = given;
            km::attention(where, changed);
        };
        using operands = km::attention_operands;
        CHECK_REFUSED(with(&operands::v, {}), "\"v\" is left out");
        CHECK_REFUSED(with(&operands::k, km::view(spare, {1, 150, 2, 32})), "which here are (1, any, any, 64)");
        CHECK_REFUSED(with(&operands::v, km::view(spare, {1, 149, 2, 64})), "\"v\" has the extents (1, 149, 2, 64)");
        CHECK_REFUSED(with(&operands::sinks, km::view(spare, {4})), "\"sinks\" is bf16; it must be one of: f32");
        CHECK_REFUSED(km::attention(where, {run.operands.q, km::view(spare, {1, 150, 3, 64}),
                                            km::view(spare, {1, 150, 3, 64}), run.operands.out}),
                      "4 heads and 3 kv heads");
        auto const endless = km::view(spare, {1, 1 << 30, 2, 64}, {0, 0, 64, 1});
        CHECK_REFUSED(km::attention(where, {run.operands.q, endless, endless, run.operands.out}), "1073741824 keys");
        CHECK_REFUSED(km::attention(where, run.operands, {.scale = NAN}), "all must be finite");
        CHECK_REFUSED(km::attention(where, run.operands, {.window = -1}), "a window of -1");
        CHECK(std::ranges::count(run.out(), attention_run::poison) == 70 * 4 * 64);
    }
}
