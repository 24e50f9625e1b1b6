// A call whose shape has been seen keeps that call's code, and must merge its dimensions as that one did.
#include "devices.hpp"

#include <kernelmill/kernelmill.hpp>

#include <numeric>

namespace km = kernelmill;

TEST_CASE("short dimensions stay merged when a call is repeated with another scalar") {
    km::dynamic kernel("scaled");
    auto const row = km::dynamic::dim("row"), column = km::dynamic::dim("column");
    auto const factor = kernel.scalar("factor", km::element_type::f32) * 2;
    kernel.store(kernel.tensor("y", km::element_type::f32, {row, column}),
                 kernel.tensor("x", km::element_type::f32, {row, column}) * factor);
    std::vector<float> numbers(400 * 3);
    std::iota(numbers.begin(), numbers.end(), 1.0F);
    for (km::device const& where : km::test::devices()) {
        km::executable const run = km::compile(kernel, where);
        auto const x = where.upload(numbers);
        for (float const given : {1.0F, 3.0F}) {
            auto y = where.upload(std::vector(numbers.size(), -1.0F));
            run({{"x", km::view(x, {400, 3})}, {"y", km::view(y, {400, 3})}, {"factor", given}});
            std::vector<float> expected(numbers.size());
            std::ranges::transform(numbers, expected.begin(), [&](float number) { return 2 * given * number; });
            CHECK(where.download(y) == expected);
        }
    }
}
