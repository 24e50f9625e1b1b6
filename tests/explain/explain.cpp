// km::explain: its figures against the code's own, and the page against names that look like markup.
#include "devices.hpp"

#include <kernelmill/explain/explain.hpp>
#include <kernelmill/kernelmill.hpp>
#include <kernelmill/tuning/schedule_text.hpp>

namespace km = kernelmill;
using doctest::Contains;
using km::emulator::instruction_kind;

namespace {

/// Aligned, and a tebibyte apart. Nothing is there.
template <class T>
T* nowhere(std::uint64_t number) {
    return reinterpret_cast<T*>(number << 40U); // NOLINT(performance-no-int-to-ptr)
}

km::explanation explain_product(km::target gpu, std::string_view schedule = "") {
    return km::explain_gemm(gpu, {.m = 4096, .n = 4096, .k = 2048, .transpose_a = true},
                            {.a = nowhere<km::f16>(1), .b = nowhere<km::f16>(2), .d = nowhere<km::f16>(3)},
                            km::detail::parse_schedule(schedule));
}

std::size_t count_of(std::string_view text, std::string_view part) {
    std::size_t count = 0;
    for (std::size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) {
        ++count;
    }
    return count;
}

doctest::String text_of(km::explanation const& explained) { return to_string(explained).c_str(); }

#ifdef KERNELMILL_HAS_LLVM
constexpr bool has_model = true;
#else
constexpr bool has_model = false;
#endif

constexpr km::dim<"i"> i;
constexpr auto x = km::tensor<"x", km::f32>(i);
constexpr auto y = km::tensor<"y", km::f32>(i);

} // namespace

TEST_CASE("the cycles of a launch count each round of workgroups") {
    CHECK_FALSE(explain_product(km::target::sm_90).modelled_cycles());
    if (!has_model) {
        return km::test::skip("built without kernelmill::llvm");
    }
    km::explanation const small = explain_product(km::target::gfx942, "tile=32x32x32,split=1");
    km::explanation const large = explain_product(km::target::gfx942, "tile=256x256x32,split=1");
    // 256 tiles on 304 compute units.
    CHECK(large.modelled_cycles() == large.steps.at(0).timing->cycles);
    CHECK(small.modelled_cycles() > 5 * small.steps.at(0).timing->cycles);
    CHECK(small.modelled_cycles() > large.modelled_cycles());
}

TEST_CASE("explain accounts for all of a GEMM's matrix work") {
    if (!has_model) {
        return km::test::skip("built without kernelmill::llvm");
    }
    if (km::test::llvm_lacks("gfx950")) {
        return;
    }
    km::explanation const explained = explain_product(km::target::gfx950, "tile=256x256x64");
    REQUIRE(explained.steps.size() == 1);
    km::step_explanation const& step = explained.steps[0];
    CHECK(step.workgroups == 16 * 16);
    CHECK(step.occupancy.value().workgroups == 1);
    auto const& timing = step.timing.value();
    // Each of four SIMDs does 16 x 16 x 32 products in 16 cycles.
    CHECK(timing.matrix_busy * static_cast<double>(timing.cycles) ==
          doctest::Approx(256.0 * 256 * 2048 / (4 * 16 * 32)).epsilon(0.07));
    auto const& loop = timing.loop.value();
    int const waves_on_a_simd = step.code.resources().work_items / 256;
    CHECK(loop.matrix_busy * loop.cycles_per_iteration ==
          doctest::Approx(16 * waves_on_a_simd * loop.instructions(instruction_kind::matrix)).epsilon(0.03));
    CHECK(text_of(explained) == Contains("modelled stalls"));
    std::string const page = to_html(explained);
    CHECK(count_of(page, "<details class=graph>") == step.passes.size());
    CHECK(count_of(page, "<td>v_mfma") == static_cast<std::size_t>(loop.instructions(instruction_kind::matrix)));
    CHECK(count_of(page, "<table class=banks>") > 0);
    CHECK(count_of(page, " sums</summary>") > 0);
}

TEST_CASE("explain names what limits occupancy") {
    auto const sum = km::kernel<"twice">(km::store(y, x + x));
    auto const light = km::explain(sum, km::target::gfx942, {}, x = km::view(nowhere<float>(1), {1000}),
                                   y = km::view(nowhere<float>(2), {1000}))
                           .steps.at(0);
    CHECK(light.occupancy.value().limits == std::vector<std::string>{"wave slots"});
    CHECK(light.occupancy.value().workgroups * light.code.resources().work_items == 4 * 8 * 64);

    auto const deep = explain_product(km::target::gfx942, "tile=32x32x128").steps.at(0);
    CHECK(deep.occupancy.value().limits == std::vector<std::string>{"LDS"});
    CHECK(deep.occupancy.value().workgroups == 65536 / deep.code.resources().lds_bytes);

    auto const wide = explain_product(km::target::gfx950, "tile=256x256x32,stages=1").steps.at(0);
    CHECK(wide.occupancy.value().limits == std::vector<std::string>{"vector registers"});
}

TEST_CASE("explain says what it does not know") {
    km::explanation const nvidia = explain_product(km::target::sm_90);
    CHECK(!nvidia.steps.at(0).timing);
    CHECK(text_of(nvidia) == Contains("not known; explain the call on a device"));
    CHECK(text_of(nvidia) == Contains("there is no timing model of sm_90"));
    CHECK(text_of(nvidia) == Contains("ms on the host; the slowest are "));
    CHECK(count_of(to_html(nvidia), "stage_operands") > 0);
    CHECK(count_of(to_html(nvidia), "wgmma.mma_async") > 0);
    CHECK(text_of(explain_product(km::target::gfx1250)) == Contains("occupancy        not modelled for gfx1250"));
    for (km::target const gpu : {km::target::gfx1100, km::target::gfx1201}) {
        doctest::String const text = text_of(explain_product(gpu));
        CHECK(text == Contains("waves; limited by"));
        CHECK(text == Contains(has_model ? "modelled stalls" : "without kernelmill::llvm"));
    }

    auto const guarded =
        km::kernel<"guarded">(km::for_each_workgroup(km::tiles(i))(km::check<"positive">(x > 0), km::store(y, x)));
    auto const with_length = [&](int length) {
        return text_of(km::explain(guarded, km::target::gfx942, {}, x = km::view(nowhere<float>(1), {length}),
                                   y = km::view(nowhere<float>(2), {length})));
    };
    CHECK(with_length(1000) == Contains(has_model ? "the check \"positive\" failed" : "without kernelmill::llvm"));
    CHECK(with_length(0) == Contains("this call does not launch it"));
}

TEST_CASE("explain covers each step, and names stay text in the page") {
    if (km::test::llvm_lacks("gfx950")) {
        return;
    }
    std::string const markup = "</pre></data><script src=//x>\"'&";
    km::dynamic kernel(markup);
    auto const along = km::dynamic::dim(markup + "i");
    auto const input = kernel.tensor(markup + "x", km::element_type::f32, {along});
    kernel.store(kernel.tensor("y", km::element_type::f32, {along}), input / km::sum(input, along));
    km::explanation const explained = km::explain(
        kernel, km::target::gfx950, {},
        {{markup + "x", km::view(nowhere<float>(1), {1 << 24})}, {"y", km::view(nowhere<float>(2), {1 << 24})}});
    REQUIRE(explained.steps.size() > 1);
    for (km::step_explanation const& step : explained.steps) {
        CHECK_MESSAGE(step.timing.has_value() == has_model, step.not_modelled);
    }
    std::string const page = to_html(explained);
    CHECK(count_of(page, "<h2>") == explained.steps.size());
    CHECK(count_of(page, "<script") == 1);
    CHECK(count_of(page, "</pre>") == count_of(page, "<pre"));
    CHECK(count_of(page, "</data>") == count_of(page, "<data>"));
    CHECK(count_of(page, "&#60;script src=//x&#62;") > 0);
}
