// Operands that sm_90's tensor mover cannot read as they lie are copied first, where that pays.
#include "check.hpp"

#include <kernelmill/blas/gemm_definition.hpp>
#include <kernelmill/generate/generate_program.hpp>
#include <kernelmill/runtime/executable.hpp>

namespace km = kernelmill;
using enum km::element_type;

namespace {

/// Of a product whose operands are dense, and have k outermost if they lie `across`.
km::program plan(km::target gpu, km::element_type type, std::array<int, 3> sizes, bool across = false,
                 km::code_options const& options = {}, km::element_type result = f32) {
    auto const [m, n, k] = sizes;
    km::dynamic kernel("product");
    std::vector<km::argument> arguments;
    auto const tensor = [&](std::string_view name, km::element_type of, std::string const& outer, int rows,
                            std::string const& inner, int columns) {
        void* const start = reinterpret_cast<void*>((arguments.size() + 1) << 40U); // NOLINT(performance-no-int-to-ptr)
        arguments.emplace_back(name, km::view(of, start, {rows, columns}));
        return kernel.tensor(std::string(name), of, {km::dynamic::dim(outer), km::dynamic::dim(inner)});
    };
    auto const a = across ? tensor("a", type, "k", k, "m", m) : tensor("a", type, "m", m, "k", k);
    auto const b = tensor("b", type, "n", n, "k", k);
    kernel.store(tensor("d", result, "m", m, "n", n), cast(result, contract(f32, a, b, km::dynamic::dim("k"))));
    return km::detail::plan_launch(km::detail::definition_of(kernel), km::detail::generate_program<>, gpu,
                                   km::schedule{}.options(options), arguments)
        .code;
}

std::vector<km::device> hoppers() {
    std::vector<km::device> found = km::test::devices();
    std::erase_if(found, [](km::device const& where) { return where.target() != km::target::sm_90; });
    if (found.empty()) {
        km::test::skip("no sm_90 GPU is under test");
    }
    return found;
}

} // namespace

TEST_CASE("a large product copies just the operands that the mover cannot read, and then moves none by hand") {
    using km::target;
    for (auto const& [code, copies] : {std::pair{plan(target::sm_90, bf16, {4095, 4095, 4095}), 2},
                                       {plan(target::sm_90, bf16, {4095, 4096, 4096}, true), 1},
                                       {plan(target::sm_90, bf16, {4096, 4096, 4096}, true), 0},
                                       {plan(target::sm_90, e4m3, {4096, 4096, 4096}, true), 1},
                                       {plan(target::sm_90, f32, {4096, 4096, 4096}, true, {.tf32 = true}), 0},
                                       {plan(target::sm_90, f32, {4095, 4096, 4096}, true, {.tf32 = true}), 1}}) {
        CHECK(std::ssize(code.steps()) == copies + 1);
        CHECK(code.text().find("ld.global.nc") == std::string::npos);
    }
    CHECK(plan(target::sm_90, bf16, {4095, 4095, 4095}).workspace_bytes() >= 2 * 4095 * 4096 * 2);
}

TEST_CASE("nothing is copied where that would not pay") {
    using km::target;
    CHECK(plan(target::sm_90, bf16, {33, 35, 37}).steps().size() == 1);
    CHECK(plan(target::sm_90, bf16, {2, 4095, 4095}).steps().size() == 1);
    CHECK(plan(target::sm_90, bf16, {64, 4095, 4095}).steps().size() == 1);
    CHECK(plan(target::sm_90, bf16, {129, 129, 4095}).steps().size() == 1);
    CHECK(plan(target::gfx950, bf16, {4095, 4095, 4095}).steps().size() == 1);
    CHECK(plan(target::sm_90, bf16, {4095, 4095, 4095}, false, {.operands = km::data_path::registers}).steps().size() ==
          1);
}

TEST_CASE("producers have the cache fetch a misaligned matrix ahead, and two workgroups share a compute unit") {
    for (int const k : {4096, 4097}) {
        std::string const text(plan(km::target::sm_90, bf16, {1, 4096, k}).text());
        CHECK((text.find("prefetch.global.L2") != std::string::npos) == (k == 4097));
        CHECK((text.find(".minnctapersm 2") != std::string::npos) == (k == 4097));
    }
}

TEST_CASE("a misaligned result of 16 bits goes through LDS, and is right") {
    for (km::element_type const type : {bf16, f32}) {
        std::string const text(plan(km::target::sm_90, bf16, {4096, 4095, 4096}, false, {}, type).text());
        CHECK((text.find("stmatrix") != std::string::npos) == (type == bf16));
    }
    for (km::device const& where : hoppers()) {
        for (char const* const tile :
             {"256x128x64", "144x128x64", "96x64x64", "64x64x64", "32x128x64", "64x32x64", "128x96x64"}) {
            for (int const ldd : {515, 517}) {
                km::client::trial data(
                    {.m = 515, .n = 299, .k = 200, .batch = 2, .transpose_a = true, .a_type = bf16, .ldd = ldd}, {});
                km::test::check_on(where, data, fmt::format("tile={}", tile));
            }
        }
    }
}

TEST_CASE("a misaligned matrix times a few vectors is right without a copy") {
    for (km::device const& where : hoppers()) {
        for (auto const& [m, n, k] : {std::array{2305, 1, 1001}, {129, 3, 17001}, {1, 1031, 2305}}) {
            for (km::gemm_problem const& problem : km::test::transposes_of({.m = m, .n = n, .k = k, .a_type = bf16})) {
                km::client::trial data(problem, {});
                km::test::check_on(where, data);
            }
        }
    }
}

TEST_CASE("a GEMM is right with copies of its operands") {
    for (km::device const& where : hoppers()) {
        for (km::element_type const type : {bf16, e4m3, f32, f64}) {
            for (km::gemm_problem const& problem : km::test::transposes_of(
                     {.m = 331, .n = 277, .k = 601, .batch = 2, .a_type = type, .d_type = type == f64 ? f64 : f32})) {
                km::client::trial data(problem, {});
                km::test::check_on(where, data, "tf32=on");
                CHECK(km::prepare_gemm(where, problem, data.upload(where)).steps().size() == 3);
            }
        }
    }
}

TEST_CASE("a call whose own workspace is too small for copies does without them") {
    for (km::device const& where : hoppers()) {
        km::gemm_problem const problem{.m = 1001, .n = 1001, .k = 515, .transpose_a = true, .a_type = bf16};
        km::client::trial data(problem, {});
        std::size_t const wanted = km::prepare_gemm(where, problem, data.upload(where)).workspace_bytes();
        auto memory = where.allocate<std::byte>(wanted);
        km::schedule const unsplit = km::schedule{}.split(1);
        for (std::size_t const bytes : {wanted, std::size_t{256}}) {
            km::gemm_options const options{.schedule = unsplit, .workspace = {memory.data(), bytes}};
            km::gemm_operands const operands = data.upload(where);
            CHECK(km::prepare_gemm(where, problem, operands, options).steps().size() == (bytes == wanted ? 3 : 1));
            km::gemm(where, problem, operands, options);
            CHECK(verify(data, data.result(), {}, data.other_results()).complaint == "");
        }
    }
}
