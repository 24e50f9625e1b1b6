// Many kernels prepared at once, and many row counts in turn.
#include "devices.hpp"
#include "refused.hpp"

#include <kernelmill/kernelmill.hpp>
#include <kernelmill/runtime/prepare_all.hpp>

#include <cmath>
#include <latch>

namespace km = kernelmill;
using enum km::element_type;

TEST_CASE("prepare_all runs every preparation once, and throws the first failure in the list") {
    std::vector<std::atomic<int>> runs(40);
    std::vector<std::function<void()>> preparations;
    preparations.reserve(runs.size());
    for (std::size_t at = 0; at < runs.size(); ++at) {
        preparations.emplace_back([&runs, at] {
            ++runs[at];
            if (at % 10 == 7) {
                throw km::error("failure " + std::to_string(at) + '.');
            }
        });
    }
    CHECK_REFUSED(km::prepare_all(preparations), "failure 7.");
    CHECK(std::ranges::all_of(runs, [](int count) { return count == 1; }));
    CHECK_NOTHROW(km::prepare_all({}));
}

TEST_CASE("two kernels of one executable are generated side by side, and each just once") {
    if (std::thread::hardware_concurrency() < 2) {
        return km::test::skip("there is one core");
    }
    static std::latch* both = nullptr;
    for (km::device const& where : km::test::devices()) {
        km::dynamic kernel("twice");
        auto const i = km::dynamic::dim("i");
        kernel.store(kernel.tensor("y", f32, {i}), 2 * kernel.tensor("x", f32, {i}));
        // Neither goes on until the other has started.
        std::latch meeting(2);
        both = &meeting;
        auto const generator = [](km::detail::definition const& source, km::target gpu, km::detail::code_key const& key,
                                  km::detail::pass_observer const& observer) {
            both->arrive_and_wait();
            return generate_program(source, gpu, key, observer);
        };
        km::executable const run(km::detail::definition_of(kernel), generator, where, {});
        auto input = where.upload(std::vector(4097, 3.F));
        auto output = where.upload(std::vector(4097, NAN));
        auto const arguments = [&](int length) {
            return std::vector<km::argument>{{"x", km::view(input, {length})}, {"y", km::view(output, {length})}};
        };
        km::prepare_all({[&] { run.prepare(arguments(4096)); }, [&] { run.prepare(arguments(4097)); }});
        run(arguments(4096));
        run(arguments(4097));
        CHECK(run.statistics().kernels == 2);
        CHECK(where.download(output) == std::vector(4097, 6.F));
    }
}

TEST_CASE("a row count gets the same schedule whatever was called before it") {
    for (km::device const& where : km::test::devices()) {
        auto memory = where.allocate<km::f16>(3 << 21);
        km::gemm_operands const operands{
            .a = memory.data(), .b = memory.data() + (1 << 21), .d = memory.data() + (2 << 21)};
        for (int const n : {1, 16, 17, 31, 32, 33, 1000, 1023, 1024, 1025, 17, 1000}) {
            km::gemm_problem const problem{.m = 1024, .n = n, .k = 1024, .transpose_a = true};
            CHECK(km::prepare_gemm(where, problem, operands).schedule() ==
                  km::detail::plan_gemm(where.target(), problem, operands, {}, &driver_of(where)).code.schedule());
        }
    }
}
