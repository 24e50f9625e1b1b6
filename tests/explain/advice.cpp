// What km::explain says of a kernel's data paths, steps and bounds; and that its remedies do mend what it names.
#include "devices.hpp"

#include <kernelmill/explain/explain.hpp>
#include <kernelmill/kernelmill.hpp>

namespace km = kernelmill;
using doctest::Contains;
using enum km::element_type;

namespace {

/// Aligned, and a tebibyte apart. Nothing is there.
km::view<km::any_type> nowhere(std::uint64_t number, km::element_type type, std::vector<int> const& extents,
                               std::vector<int> const& strides = {}) {
    return {type, reinterpret_cast<void*>(number << 40U), extents, strides}; // NOLINT(performance-no-int-to-ptr)
}

/// y = x w, as a tile program.
struct layer {
    km::element_type type = bf16;
    int pitch = 4096;
    bool doubles_x = false;
    bool turns_w = false;
    km::schedule wanted;

    km::step_explanation on(km::target gpu) const {
        km::dynamic kernel("layer");
        auto const row = km::dynamic::dim("row");
        auto const n = km::dynamic::dim("n");
        auto const k = km::dynamic::dim("k");
        auto const x = kernel.tensor("x", type, {row, k});
        auto const w = kernel.tensor("w", type, {turns_w ? k : n, turns_w ? n : k});
        auto const sums = kernel.variable("sums", type == i8 ? i32 : f32, {row, n});
        kernel.for_each_workgroup({row, n}, [&] {
            kernel.for_each(k, [&] { kernel.assign(sums, sums + contract(sums.type(), doubles_x ? x + x : x, w, k)); });
            kernel.store(kernel.tensor("y", sums.type(), {row, n}), sums);
        });
        return km::explain(kernel, gpu, wanted,
                           {{"x", nowhere(1, type, {2048, 4096}, {pitch, 1})},
                            {"w", nowhere(2, type, {4096, 4096})},
                            {"y", nowhere(3, sums.type(), {2048, 4096})}})
            .steps.at(0);
    }
};

km::operand_path path_of(km::step_explanation const& step, std::string_view name) {
    auto const found =
        std::ranges::find_if(step.operands, [&](km::operand_path const& next) { return next.name.ends_with(name); });
    REQUIRE(found != step.operands.end());
    return *found;
}

doctest::String said(std::string const& text) { return text.c_str(); }

constexpr km::dim<"row"> row;
constexpr km::dim<"column"> column;
constexpr auto x = km::tensor<"x", km::any_type>(row, column);
constexpr auto y = km::tensor<"y", km::any_type>(row, column);
constexpr auto centre = km::kernel<"centre">(km::store(y, x - km::max(x, column)));

} // namespace

TEST_CASE("a kernel on the fast path has its copies named, and nothing to mend") {
    for (auto const& [gpu, path] : {std::pair{km::target::sm_90, "TMA"},
                                    {km::target::sm_80, "cp.async"},
                                    {km::target::gfx1250, "through registers"}}) {
        km::step_explanation const step = layer{}.on(gpu);
        for (char const* name : {R"("x")", R"("w")"}) {
            CHECK(said(path_of(step, name).path) == Contains(path));
            CHECK(path_of(step, name).tiles_ahead == step.code.schedule().stages() - 1);
        }
        CHECK(std::ranges::count(step.operands, "", &km::operand_path::cause) == 3);
        CHECK(step.roles.size() == (gpu == km::target::sm_90 ? 2 : 1));
        CHECK(step.bound.operations == 2.0 * 2048 * 4096 * 4096);
        CHECK(step.bound.bytes == 2048.0 * 4096 * 6 + 4096.0 * 4096 * 2);
        CHECK(step.bound.matrix_cycles > step.bound.memory_cycles);
    }
}

TEST_CASE("an operand off the fast path is named with its cause, and the other is not blamed") {
    struct slow_layer {
        layer given;
        char const* blamed;
        char const* cause;
        char const* remedy;
    };
    for (auto const& [given, blamed, cause, remedy] :
         {slow_layer{{.pitch = 4097}, R"("x")", R"(the rows of "x" do not start)", "multiples of 8"},
          {{.doubles_x = true}, R"("x")", "computed on its way", "apply a factor to the result"},
          {{.type = i8, .turns_w = true}, R"("w")", R"(only along "k")", "that dimension last"}}) {
        for (km::target const gpu : {km::target::sm_90, km::target::sm_86}) {
            km::step_explanation const step = given.on(gpu);
            CHECK(path_of(step, blamed).path == "to LDS through registers");
            CHECK(said(path_of(step, blamed).cause) == Contains(cause));
            CHECK(said(path_of(step, blamed).remedy) == Contains(remedy));
            CHECK(std::ranges::count(step.operands, "", &km::operand_path::cause) == 2);
        }
    }
    CHECK(said(path_of(layer{.wanted = km::schedule{}.stages(1)}.on(km::target::sm_90), R"("w")").remedy) ==
          Contains("2 stages"));
}

TEST_CASE("a kernel of any_type takes its arguments' types, and narrow accesses are named") {
    auto const on = [](km::element_type type, int columns, int stride) {
        return km::explain(centre, km::target::sm_90, {},
                           x = nowhere(1, type, {4096, columns}, {columns * stride, stride}),
                           y = nowhere(2, type, {4096, columns}))
            .steps.at(0);
    };
    CHECK(path_of(on(f16, 1024, 1), R"("x")").path == "loaded 16 bytes at a time by each lane");
    CHECK(path_of(on(f16, 1023, 1), R"("y")").path == "stored 2 bytes at a time by each lane");
    CHECK(said(path_of(on(f32, 1023, 1), R"("x")").remedy) ==
          Contains(R"(along "column" and its other strides multiples of 4)"));
    CHECK(said(path_of(on(f32, 1024, 2), R"("x")").cause) == Contains(R"("column", is not 1)"));
    CHECK(on(f64, 1024, 1).bound.bytes == 2 * 8.0 * 4096 * 1024);
}

TEST_CASE("each further step says why it is one") {
    km::dynamic kernel("attend");
    auto const [query, key, depth] =
        std::array{km::dynamic::dim("query"), km::dynamic::dim("key"), km::dynamic::dim("depth")};
    auto const scores =
        contract(f32, kernel.tensor("q", f16, {query, depth}), kernel.tensor("k", f16, {key, depth}), depth);
    kernel.store(kernel.tensor("top", f32, {query}), km::max(scores, key));
    km::explanation const explained = km::explain(
        kernel, km::target::sm_90, {},
        {{"q", nowhere(1, f16, {4096, 64})}, {"k", nowhere(2, f16, {4096, 64})}, {"top", nowhere(3, f32, {4096})}});
    REQUIRE(explained.steps.size() == 2);
    CHECK(said(explained.steps[0].cause) == Contains("a reduction reads this contraction"));
    CHECK(explained.steps[1].cause == "");
    CHECK(said(to_string(explained)) == Contains("own step"));
    CHECK(said(to_html(explained)) == Contains("<table class=stages>"));
}

TEST_CASE("on a device, the model takes the call's data and NVIDIA's driver gives the registers") {
    static constexpr km::dim<"i"> i;
    static constexpr auto trips = km::tensor<"trips", km::u32>();
    static constexpr auto values = km::tensor<"values", km::f32>(i);
    static constexpr auto held = km::variable<"held", km::f32>(i);
    static constexpr auto trip = km::counter<"trip">();
    constexpr auto iterate = km::kernel<"iterate">(km::for_each_workgroup(km::tiles(i))(
        held = values, km::for_each(km::range(trip, 0, trips))(held = held * held + 1), km::store(values, held)));
    for (km::device const& where : km::test::devices()) {
        auto data = where.upload(std::vector(1000, 0.5F));
        auto const with = [&](std::uint32_t count) {
            auto const given = where.upload(std::vector{count});
            return km::explain(iterate, where, {}, trips = km::view(given, {}), values = km::view(data, {1000}))
                .steps.at(0);
        };
        if (km::test::is_nvidia(where)) {
            km::step_explanation const step = with(1);
            CHECK(step.registers.value() > 8);
            CHECK(step.spilled_bytes == 0);
            CHECK(step.occupancy.value().workgroups > 1);
        } else if (where.target() != km::target::gfx1250) {
            CHECK(with(1000).launch_cycles > 3 * with(1).launch_cycles);
        }
        CHECK(where.download(data) == std::vector(1000, 0.5F));
    }
}
