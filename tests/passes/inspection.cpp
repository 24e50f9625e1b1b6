// The tracer, the checks after each pass, and the drawings.
#include "devices.hpp"
#include "refused.hpp"

#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/define.hpp>
#include <kernelmill/generate/inspect.hpp>
#include <kernelmill/passes/lowering/open_graph.hpp>
#include <kernelmill/passes/pipeline.hpp>

#include <cstdio>

namespace km = kernelmill;
using namespace km::detail;
using km::element_type;

namespace {

km::dynamic product_named(std::string_view name) {
    km::dynamic kernel(name);
    auto const m = km::dynamic::dim(name);
    auto const n = km::dynamic::dim("n");
    auto const k = km::dynamic::dim("k");
    auto const a = kernel.tensor(fmt::format("{} a", name), element_type::f16, {m, k});
    auto const b = kernel.tensor("b", element_type::f16, {n, k});
    kernel.store(kernel.tensor("d", element_type::f32, {m, n}), km::relu(km::contract(element_type::f32, a, b, k)));
    return kernel;
}

auto tiled(definition const& source) {
    code_key const key = choose_code(source, outline_of(source), km::target::gfx942, {});
    return tile_definition(
        defined_graph<term::all_kinds>{open_graph(source, km::target::gfx942, key.tiling, key.classes)});
}

std::vector<std::string_view> names_of(kernel_graph const& data, auto const& operations) {
    std::vector<std::string_view> names;
    names.reserve(operations.size());
    for (op_id const which : operations) {
        names.push_back(name_of(data.operations[which]));
    }
    return names;
}

struct drop_first : pass {
    static constexpr std::string_view name = "drop_first";
    static void apply(kernel_graph& data) { data.bodies[data.root].erase(data.bodies[data.root].begin()); }
};

struct add_undeclared : pass {
    static constexpr std::string_view name = "add_undeclared";
    static void apply(kernel_graph& data) { data.bodies[data.root].push_back(data.add(op::open_rings{})); }
};

struct nest_in_itself : pass {
    static constexpr std::string_view name = "nest_in_itself";
    static void apply(kernel_graph& data) {
        data.bodies[data.body_of(data.bodies[data.root][1])].push_back(data.bodies[data.root][1]);
    }
};

} // namespace

TEST_CASE("the tracer gives each coordinate's uses in order, and what a tile depends on") {
    using names = std::vector<std::string_view>;
    definition const source = definition_of(product_named("m"));
    auto const graph = tiled(source);
    kernel_graph const& data = *graph.data;
    tracer const trace(data);
    coordinate_id const stored = data.get_if<op::store>(trace.writers(data.tensors.back()).at(0))->tile;
    coordinate_id const sums = trace.events_by(trace.writers(stored).at(0)).front().of;

    CHECK(names_of(data, trace.writers(sums)) == names{"assign", "multiply"});
    CHECK(names_of(data, trace.readers(sums)) == names{"multiply", "assign"});
    CHECK(trace.writers(data.tensors.front()).empty());
    CHECK(names_of(data, trace.dependencies(stored)) == names{"load", "load", "assign", "assign", "multiply"});
}

TEST_CASE("a pass that breaks an invariant is named, with the node") {
    definition const source = definition_of(product_named("m"));
    CHECK_REFUSED(tiled(source) | drop_first{}, "which holds nothing, in the pass drop_first");
    CHECK_REFUSED(tiled(source) | add_undeclared{}, "open_rings #");
    CHECK_REFUSED(tiled(source) | nest_in_itself{}, "the graph is cyclic");
}

TEST_CASE("the audit finds an argument that was not traced for an operation") {
    definition const source = definition_of(product_named("m"));
    auto const staged = stage_kernel<kind_set<>>(tiled(source));
    kernel_graph& data = *staged.data;
    plan_id const plan = data.get_if<op::store>(tracer(data).writers(data.tensors.back()).at(0))->plan;
    data.plans[plan].pieces.back().offset = data.dimension(1).extent;
    CHECK_REFUSED(audit_arguments::apply(data), "uses the argument extent(k), which was not traced for it");
}

TEST_CASE("a kernel of any_type is drawn with the types that it is given") {
    constexpr km::dim<"i"> i;
    constexpr auto from = km::tensor<"from", km::any_type>(i);
    constexpr auto to = km::tensor<"to", km::f32>(i);
    constexpr auto widen = km::kernel<"widen">(km::store(to, km::cast<km::f32>(from)));
    auto const shows_bf16 = [&](element_type given) {
        return km::graphs(widen, km::target::gfx942, {}, from = given).back().dot.find("bf16") != std::string::npos;
    };
    CHECK(shows_bf16(element_type::bf16));
    CHECK_FALSE(shows_bf16(element_type::f16));
}

TEST_CASE("Graphviz reads the graph after every pass, and users' names stay text") {
    bool const has_graphviz = std::system("command -v dot >/dev/null") == 0; // NOLINT(bugprone-command-processor)
    if (!has_graphviz) {
        km::test::skip("parsing the drawings needs Graphviz's dot");
    }
    for (km::target const gpu : {km::target::gfx942, km::target::sm_90}) {
        std::vector<km::pass_graph> const drawn = km::graphs(product_named(R"(é"]; x -> &lt; \)"), gpu);
        CHECK(drawn.front().pass == "read_definition");
        CHECK(drawn.back().pass == "audit_arguments");
        CHECK(drawn.front().dot.find("contraction") != std::string::npos);
        CHECK(drawn.back().dot.find("swizzle") != std::string::npos);
        std::string all;
        for (km::pass_graph const& step : drawn) {
            CHECK(step.dot.find(R"(tensor é\"]; x -> &amp;lt; \\ a")") != std::string::npos);
            all += step.dot;
        }
        if (has_graphviz) {
            std::FILE* const parser = popen("dot -Tcanon >/dev/null", "w"); // NOLINT(bugprone-command-processor)
            std::fputs(all.c_str(), parser);
            CHECK(pclose(parser) == 0);
        }
    }
}
