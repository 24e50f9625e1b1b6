// The host's check must fail for the faults that it is there to find.
#include "check.hpp"

#include <cmath>

namespace km = kernelmill;
using doctest::Contains;

TEST_CASE("the reference accepts a plain f32 sum, and finds a lost product, a NaN and touched padding") {
    constexpr int k = 2000;
    km::client::trial const data({.m = 130, .n = 3, .k = k, .a_type = km::element_type::f32, .ldd = 131});
    km::client::host_matrix const& d = data.host(km::client::operand_d);
    km::client::host_matrix result(d.layout(), d.layout().span());
    auto const sum_into = [&](int row, int column, int terms) {
        float sum = 0;
        for (int step = 0; step < terms; ++step) {
            sum += static_cast<float>(data.host(km::client::operand_a).get(row, step, 0) *
                                      data.host(km::client::operand_b).get(step, column, 0));
        }
        result.set(row, column, 0, sum);
    };
    auto const complaint = [&] { return doctest::String(verify(data, result).complaint.c_str()); };
    for (int at = 0; at < 130 * 3; ++at) {
        sum_into(at % 130, at / 130, k);
    }
    CHECK(complaint() == "");

    result.set(130, 1, 0, 0);
    CHECK(complaint() == "the padding of D was written, at element 261");
    sum_into(129, 2, k - 1);
    CHECK(complaint() == Contains("1 elements of D are wrong; row 129, column 2"));
    result.set(5, 0, 0, NAN);
    result.set(6, 0, 0, INFINITY);
    CHECK(complaint() == Contains("3 elements of D are wrong; row 5, column 0"));
}
