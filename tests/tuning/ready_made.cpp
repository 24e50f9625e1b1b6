// km::tune on the ready-made kernels.
#include "kernels/attention_case.hpp"
#include "kernels/weight_case.hpp"
#include "matrices.hpp"
#include "one_device.hpp"
#include "refused.hpp"
#include "scratch.hpp"

#include <kernelmill/tune.hpp>

namespace km = kernelmill;
using km::test::dense_array;
using enum km::element_type;

namespace {

struct tuned_device : km::test::scratch {
    /// Empty if no test can run.
    std::vector<km::device> one = [this] {
        std::vector<km::device> opened = km::test::one_device();
        std::ranges::for_each(opened, [&](km::device const& next) { km::use_tuning_file(next, path("tuning")); });
        return opened;
    }();

    /// Tunes with a setting that the library would not choose, and sees that calls with no schedule then have it.
    template <class Operands, class Options>
    void check_tuning(auto& kernel, km::program (*prepare)(km::device const&, Operands const&, Options const&),
                      Operands const& operands, Options const& options, km::schedule const& fixed) const {
        auto const text_with = [&](km::schedule const& wanted) {
            Options own = options;
            own.schedule = wanted;
            std::string text;
            for (km::program const code = prepare(one[0], operands, own); km::program const& step : code.steps()) {
                text += step.text();
            }
            return text;
        };
        std::string const untuned = text_with({});
        REQUIRE(text_with(fixed) != untuned);
        km::tuning_result const found = km::tune(kernel, one[0], operands, options,
                                                 {fixed, 1000, [](auto const& trial) { CHECK(trial.fault == ""); }});
        CHECK(found.trials > 3);
        CHECK(found.milliseconds <= found.untuned_milliseconds);
        CHECK(text_with({}) == text_with(found.schedule));
        CHECK(text_with({}) != untuned);
    }
};

km::schedule tile_of(std::string_view dimension, int size) {
    return km::schedule{}.tile(km::dimension_value{dimension, size});
}

} // namespace

TEST_CASE_FIXTURE(tuned_device, "attention is tuned for its sizes and its mask") {
    for (km::device const& device : one) {
        km::test::attention_run call(device, {.queries = {40}, .keys = {100}, .options = {.causal = true}});
        check_tuning(km::attention, km::prepare_attention, call.operands, call.options(), tile_of("key", 32));
        CHECK(std::ranges::count(call.out(), call.poison) == std::ssize(call.out()));
        call.check();
        CHECK(read("tuning").find(" | kernel attention: q=bf16[1x40x2x64], ") != std::string::npos);
        CHECK(km::prepare_attention(device, call.operands).schedule().tile_of("key") != 32);
        CHECK_REFUSED(km::tune(km::attention, device, call.operands, {.schedule = tile_of("key", 32)}),
                      "goes in its tuning_options");
        CHECK_THROWS_AS(km::tune(km::attention, device, {}), km::error);
    }
}

TEST_CASE_FIXTURE(tuned_device, "a product with packed weights is tuned") {
    std::mt19937 random(1);
    for (km::device const& device : one) {
        km::test::weight_case const weights(km::test::weight_form::q4_0, 64, 256, random, 32);
        auto x = dense_array::random(device, f16, {20, 256}, random);
        auto y = dense_array::poisoned(device, f32, {20, 64});
        km::linear_operands const operands{
            .x = x.view(), .w = km::pack_weights(device, weights.planes()), .y = y.view()};
        check_tuning(km::linear, km::prepare_linear, operands, km::linear_options{}, tile_of("row", 64));
        km::linear(device, operands);
        CHECK(km::test::product_of(x.values, weights.values(), 20, 64).difference(y.read(), 0x1p-12) == "");
    }
}

TEST_CASE_FIXTURE(tuned_device, "a linear layer's epilogue is tuned on copies of what it updates") {
    std::mt19937 random(1);
    for (km::device const& device : one) {
        auto x = dense_array::random(device, f16, {20, 256}, random);
        auto w = dense_array::random(device, f16, {64, 256}, random);
        auto total = dense_array::random(device, f32, {20, 64}, random);
        auto const add = [](km::dynamic& kernel, km::dynamic::value const& sums,
                            km::linear_epilogue::constants const&) {
            auto const updated = kernel.tensor("total", f32, {km::dynamic::dim("row"), km::dynamic::dim("n")});
            kernel.store(updated, updated + sums);
        };
        check_tuning(km::linear, km::prepare_linear,
                     km::linear_operands{.x = x.view(), .w = w.view(), .extra = {{"total", total.view()}}},
                     km::linear_options{.epilogue = {"add", add}}, tile_of("row", 64));
        CHECK(total.read() == total.values);
    }
}

TEST_CASE_FIXTURE(tuned_device, "a grouped GEMM is tuned, with rows that no group has") {
    std::mt19937 random(2);
    for (km::device const& device : one) {
        auto x = dense_array::random(device, bf16, {50, 64}, random);
        auto w = dense_array::random(device, bf16, {2, 32, 64}, random);
        dense_array ends(device, i32, {2}, {0, 45});
        auto y = dense_array::poisoned(device, f32, {50, 32});
        km::grouped_gemm_operands const operands{.x = x.view(), .w = w.view(), .ends = ends.view(), .y = y.view()};
        check_tuning(km::grouped_gemm, km::prepare_grouped_gemm, operands, km::grouped_gemm_options{},
                     tile_of("row", 16));
        km::grouped_gemm(device, operands);
        std::vector<double> found = y.read();
        found.resize(std::size_t{45} * 32);
        CHECK(km::test::product_of(std::span(x.values).first(std::size_t{45} * 64),
                                   std::span(w.values).last(std::size_t{32} * 64), 45, 32)
                  .difference(found, 0x1p-18) == "");
    }
}

TEST_CASE_FIXTURE(tuned_device, "a layer of experts is tuned with all its steps") {
    std::mt19937 random(3);
    for (km::device const& device : one) {
        auto x = dense_array::random(device, f16, {6, 64}, random);
        auto logits = dense_array::random(device, f32, {6, 2}, random);
        auto gate = dense_array::random(device, f16, {2, 32, 64}, random);
        auto up = dense_array::random(device, f16, {2, 32, 64}, random);
        auto down = dense_array::random(device, f16, {2, 64, 32}, random);
        auto y = dense_array::poisoned(device, f32, {6, 64});
        km::experts_operands const operands{x.view(), logits.view(), gate.view(), up.view(), down.view(), y.view()};
        km::experts(device, operands, {.top = 1});
        std::vector<double> const untuned = y.read();
        check_tuning(km::experts, km::prepare_experts, operands, km::experts_options{.top = 1}, tile_of("row", 32));
        km::experts(device, operands, {.top = 1});
        CHECK(km::test::exact_sums{untuned, std::vector(untuned.size(), 1.0)}.difference(y.read(), 0x1p-4) == "");
    }
}
