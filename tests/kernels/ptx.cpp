// The ready-made kernels' PTX at the sizes of real models, through NVIDIA's assembler. Nothing runs.
#include "ptxas.hpp"
#include "warm_launch/counting_driver.hpp"
#include "weight_case.hpp"

#include <kernelmill/kernels.hpp>

#include <doctest/doctest.h>

namespace km = kernelmill;

namespace {

using enum km::element_type;

struct assembled_calls {
    explicit assembled_calls(km::target gpu = km::target::sm_90)
        : driver(std::make_shared<km::test::counting_driver>(gpu)) {
        driver->inspect = [](std::string const& text) {
            std::string const report = km::test::check_ptx(text, "-v");
            CHECK_MESSAGE(report.find("serialized") == std::string::npos, report);
        };
    }

    km::view<km::any_type> tensor(km::element_type type, std::vector<std::int64_t> const& extents) {
        return {type, memory.emplace_back(device.allocate<std::byte>(std::size_t{1} << 32U)), extents};
    }

    std::shared_ptr<km::test::counting_driver> driver;
    km::device device{driver};
    std::vector<km::buffer<std::byte>> memory;
};

} // namespace

TEST_CASE_FIXTURE(assembled_calls, "ptxas takes the ready-made layers, and serialises none of their products") {
    std::mt19937 random(1);
    for (auto const& [form, rows] : {std::pair{km::test::weight_form::q4_k, 16}, {km::test::weight_form::awq, 200}}) {
        km::packed_weights const w = km::pack_weights(device, km::test::weight_case(form, 256, 1024, random).planes());
        km::linear(device, {tensor(bf16, {rows, 1024}), w, tensor(bf16, {rows, 256})});
    }
    km::grouped_gemm(device, {tensor(e4m3, {4096, 2048}), tensor(e4m3, {8, 1024, 2048}), tensor(i32, {8}),
                              tensor(bf16, {4096, 1024}), tensor(f32, {4096, 16}), tensor(f32, {8, 8, 16})});
    km::experts(device,
                {tensor(bf16, {4096, 2048}), tensor(f32, {4096, 128}), tensor(bf16, {128, 768, 2048}),
                 tensor(bf16, {128, 768, 2048}), tensor(bf16, {128, 2048, 768}), tensor(bf16, {4096, 2048})},
                {.top = 8});
    km::sample(device, {tensor(f32, {64, 151936}), tensor(i32, {64})}, {.top_k = 50, .top_p = 0.9});
    CHECK(driver->loads >= 10);
}

TEST_CASE_FIXTURE(assembled_calls,
                  "packed codes are read by the word, and scattered results pass through LDS in blocks") {
    std::string text;
    driver->inspect = [&](std::string const& next) { text = next; };
    std::mt19937 random(1);
    km::test::weight_case const stored(km::test::weight_form::q4_k, 256, 1024, random);
    km::linear(device, {tensor(bf16, {16, 1024}), km::pack_weights(device, stored.planes()), tensor(bf16, {16, 256})});
    CHECK(text.find("wgmma") != std::string::npos);
    CHECK(text.find("ld.shared.u8") == std::string::npos);

    auto const multiply = [&](int rows, km::schedule const& wanted = {}) {
        km::grouped_gemm(
            device,
            {tensor(bf16, {rows, 512}), tensor(bf16, {8, 1024, 512}), tensor(i32, {8}), tensor(bf16, {rows, 1024})},
            {.schedule = wanted});
    };
    multiply(8 * 1000, km::schedule{}.cluster(km::dimension_value{"n", 2}));
    CHECK(text.find("stmatrix.sync.aligned.m8n8.x4.shared") != std::string::npos);
    CHECK(text.find("multicast") != std::string::npos);
    multiply(8 * 128);
    CHECK(text.find("m64n160k16") != std::string::npos);
    CHECK(text.find("stmatrix.sync.aligned.m8n8.x4.trans") != std::string::npos);
    CHECK_THROWS_WITH_AS(multiply(8 * 1000, km::schedule{}.cluster(km::dimension_value{"row", 2})),
                         doctest::Contains("may not keep in step"), km::error);
}

TEST_CASE("the targets of mma.sync copy tiles ahead and read whole fragments, and spill nothing") {
    for (int turn = 0;
         km::target const gpu : {km::target::sm_80, km::target::sm_86, km::target::sm_89, km::target::sm_120}) {
        INFO(name_of(gpu));
        assembled_calls calls(gpu);
        std::string text;
        calls.driver->inspect = [&](std::string const& next) {
            text = next;
            km::test::check_spills(text, gpu);
        };
        auto const check_path = [&](std::string_view wait) {
            for (std::string_view const word : {wait, {"cp.async.cg"}, {"ldmatrix"}, {"mma.sync"}}) {
                CHECK_MESSAGE(text.find(word) != std::string::npos, word);
            }
        };
        auto const matrix = [&] { return calls.tensor(bf16, {4096, 4096}); };
        km::dynamic product("product");
        auto const m = km::dynamic::dim("m"), n = km::dynamic::dim("n"), k = km::dynamic::dim("k");
        auto const b = product.tensor("b", bf16, turn++ % 2 == 0 ? std::vector{n, k} : std::vector{k, n});
        product.store(product.tensor("d", bf16, {m, n}),
                      km::cast(bf16, km::contract(f32, product.tensor("a", bf16, {m, k}), b, k)));
        km::compile(product, calls.device)({{"a", matrix()}, {"b", matrix()}, {"d", matrix()}});
        // Of three tiles, the two copies of the last may still be under way.
        check_path("cp.async.wait_group 2");

        auto const heads = [&](int count) { return calls.tensor(bf16, {1, 4096, count, 128}); };
        km::attention(calls.device, {.q = heads(32), .k = heads(8), .v = heads(8), .out = heads(32)},
                      {.causal = turn > 2});
        check_path("cp.async.wait_group 0");

        km::grouped_gemm(calls.device,
                         {matrix(), calls.tensor(bf16, {8, 4096, 4096}), calls.tensor(i32, {8}), matrix()});
        check_path("cp.async.wait_group");
    }
}

TEST_CASE("on mma.sync, a product that adds short sums to its totals does not spill") {
    for (km::target const gpu : {km::target::sm_89, km::target::sm_120}) {
        INFO(name_of(gpu));
        assembled_calls calls(gpu);
        int kernels = 0;
        calls.driver->inspect = [&](std::string const& text) {
            ++kernels;
            km::test::check_spills(text, gpu);
        };
        km::dynamic product("product");
        auto const m = km::dynamic::dim("m"), n = km::dynamic::dim("n"), k = km::dynamic::dim("k");
        auto const sums = km::contract(f32, product.tensor("a", e4m3, {m, k}), product.tensor("b", e4m3, {n, k}), k);
        product.store(product.tensor("d", bf16, {m, n}), km::cast(bf16, sums));
        auto const matrix = [&](km::element_type type) { return calls.tensor(type, {4096, 4096}); };
        km::compile(product, calls.device)({{"a", matrix(e4m3)}, {"b", matrix(e4m3)}, {"d", matrix(bf16)}});
        CHECK(kernels == 1);
    }
}
