// The floats of 8 bits and fewer, and blocks of them.
#include "devices.hpp"
#include "refused.hpp"

#include <kernelmill/numeric/microscaling.hpp>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <random>

namespace km = kernelmill;

TYPE_TO_STRING(km::e4m3);
TYPE_TO_STRING(km::e5m2);
TYPE_TO_STRING(km::e4m3fnuz);
TYPE_TO_STRING(km::e5m2fnuz);
TYPE_TO_STRING(km::e2m3);
TYPE_TO_STRING(km::e3m2);
TYPE_TO_STRING(km::e2m1);

#define SMALL_FLOATS km::e4m3, km::e5m2, km::e4m3fnuz, km::e5m2fnuz, km::e2m3, km::e3m2, km::e2m1

namespace {

template <class T>
void check_codes(std::string const& table) {
    CAPTURE(table);
    std::ifstream lines(table);
    std::string line;
    std::getline(lines, line);
    unsigned count = 0;
    for (; std::getline(lines, line); ++count) {
        double const expected = std::stod(line.substr(line.find(',') + 1));
        float const found = T::from_bits(std::stoul(line, nullptr, 16));
        CAPTURE(line);
        CHECK((std::isnan(expected) ? std::isnan(found)
                                    : found == expected && std::signbit(found) == std::signbit(expected)));
    }
    CHECK(count == 1U << T::bit_count);
}

} // namespace

TEST_CASE("every code of every small float has the value that ml_dtypes gives it") {
    char const* const shared = std::getenv("KERNELMILL_SHARED");
    if (shared == nullptr) {
        km::test::skip("the tables are under KERNELMILL_SHARED, which is not set");
        return;
    }
    std::string const folder = std::string(shared) + "/reference/number-formats/";
    check_codes<km::e4m3>(folder + "e4m3.csv");
    check_codes<km::e5m2>(folder + "e5m2.csv");
    check_codes<km::e4m3fnuz>(folder + "e4m3fnuz.csv");
    check_codes<km::e5m2fnuz>(folder + "e5m2fnuz.csv");
    check_codes<km::e2m3>(folder + "e2m3.csv");
    check_codes<km::e3m2>(folder + "e3m2.csv");
    check_codes<km::e2m1>(folder + "e2m1.csv");
    check_codes<km::e8m0>(folder + "e8m0.csv");
}

TEST_CASE_TEMPLATE("a small float rounds to even at every midpoint, and to the nearer code beside it", T,
                   SMALL_FLOATS) {
    for (unsigned code = 0; code < T::largest().bits(); ++code) {
        for (double const sign : {1.0, -1.0}) {
            double const below = sign * T::from_bits(code), above = sign * T::from_bits(code + 1),
                         middle = (below + above) / 2;
            CAPTURE(middle);
            CHECK(double{T{above}} == above);
            CHECK(double{T{middle}} == (code % 2 == 0 ? below : above));
            CHECK(double{T{std::nextafter(middle, below)}} == below);
            CHECK(double{T{std::nextafter(middle, above)}} == above);
            CHECK(double{T::stochastic(below, ~0U)} == below);
        }
    }
}

TEST_CASE("what a small float cannot hold becomes infinite, NaN or its largest value") {
    CHECK(km::e5m2{61439.0} == 57344);
    CHECK(km::e5m2{-61440.0} == -INFINITY);
    CHECK(km::e4m3{464.0} == 448);
    CHECK(std::isnan(km::e4m3{465.0}));
    CHECK(km::e4m3fnuz{-248.0}.bits() == 0x80);
    CHECK(km::e5m2fnuz{NAN}.bits() == 0x80);
    CHECK(km::e4m3fnuz{-1e-9}.bits() == 0);
    CHECK(km::e4m3{-1e-9}.bits() == 0x80);
    CHECK(km::e4m3::saturated(-INFINITY) == -448);
    CHECK(std::isnan(km::e5m2::saturated(NAN)));
    CHECK(km::e2m1{1e300} == 6);
    CHECK(km::e3m2{NAN} == 0);
}

TEST_CASE_TEMPLATE("stochastic rounding picks a neighbour, and has no bias", T, SMALL_FLOATS) {
    std::mt19937 random(1);
    int const draws = 4000;
    double squares = 0;
    for (unsigned code = 0; code < T::largest().bits(); ++code) {
        double const sign = code % 2 == 0 ? 1 : -1, part = std::uniform_real_distribution(0.05, 0.95)(random);
        double const below = sign * T::from_bits(code), above = sign * T::from_bits(code + 1);
        std::vector<double> rounded(draws);
        std::ranges::generate(rounded, [&] { return T::stochastic(below + part * (above - below), random()); });
        auto const ups = std::ranges::count(rounded, above);
        CHECK(ups + std::ranges::count(rounded, below) == draws);
        squares += std::pow(static_cast<double>(ups) - part * draws, 2) / (draws * part * (1 - part));
    }
    // Chi-squared, with one degree of freedom for each code, within four standard deviations.
    double const freedom = T::largest().bits();
    CHECK(squares < freedom + 4 * std::sqrt(2 * freedom));
}

TEST_CASE_TEMPLATE("a block's scale follows its largest value, and each element is the nearest code", T, SMALL_FLOATS) {
    std::mt19937 random(1);
    for (std::size_t const block : {16, 32}) {
        std::vector<float> values(20 * block);
        for (std::size_t at = 0; at < values.size(); ++at) {
            values[at] = std::ldexp(std::normal_distribution<float>()(random), static_cast<int>(at / block) * 9 - 80);
        }
        auto const made = km::quantize<T>(values, block);
        CHECK(made.elements.size() * 8 == made.size() * T::bit_count);
        for (std::size_t at = 0; at < values.size(); ++at) {
            float const top = std::ranges::max(std::span(values).subspan(at - at % block, block), {},
                                               [](float value) { return std::abs(value); });
            double const scale = std::ldexp(1.0, std::ilogb(top) - std::ilogb(float{T::largest()}));
            double nearest = INFINITY;
            for (unsigned code = 0; code <= T::largest().bits(); ++code) {
                nearest = std::min(nearest, std::abs(std::abs(values[at]) - scale * T::from_bits(code)));
            }
            CHECK(double{made.scales[at / block]} == scale);
            CHECK(std::abs(made[at] - values[at]) == nearest);
        }
    }
}

TEST_CASE("codes are packed from the low bit up; a block of zeros or of NaN has its own scale") {
    std::vector<float> values(96);
    values[0] = 6;
    values[1] = -0.5;
    values[70] = INFINITY;
    auto const four = km::quantize<km::e2m1>(values);
    CHECK(four.elements[0] == std::byte{0x97});
    CHECK((four.scales[0].bits() == 127 && four.scales[1].bits() == 0 && four.scales[2].bits() == 255));
    // 6 is 0b011100, and -0.5 is 0b100100.
    auto const six = km::quantize<km::e2m3>(values);
    CHECK((six.elements[0] == std::byte{0x1c} && six.elements[1] == std::byte{0x09}));
    CHECK_REFUSED(km::quantize<km::e2m1>(std::span(values).first(40)), "40 values are not whole blocks of 32");
    CHECK_REFUSED(km::quantize<km::e2m1>(values, 0), "it must have 16 or 32");
}

TEST_CASE("a number's size is rounded down to e8m0") {
    CHECK(km::e8m0{-7.99} == 4);
    CHECK(km::e8m0{0}.bits() == 0);
    CHECK(km::e8m0{0x1.fp-127}.bits() == 0);
    CHECK(km::e8m0{~0ULL} == 0x1p63);
    CHECK(km::e8m0{0x1.fffffffp127}.bits() == 254);
    CHECK(std::isnan(km::e8m0{0x1p128}));
    CHECK(km::e8m0::saturated(INFINITY).bits() == 254);
    CHECK(std::isnan(km::e8m0::saturated(NAN)));
}

TEST_CASE_TEMPLATE("a matrix is quantised as its rows or its columns are, padded with zeros", T, km::e2m1, km::e3m2) {
    std::size_t const rows = 3, columns = 37, padded = 48;
    std::mt19937 random(2);
    std::vector<float> matrix(rows * columns), turned(rows * columns), whole_blocks(rows * padded);
    for (std::size_t at = 0; at < matrix.size(); ++at) {
        matrix[at] = std::ldexp(std::normal_distribution<float>()(random), static_cast<int>(at / 11));
        turned[at % columns * rows + at / columns] = whole_blocks[at / columns * padded + at % columns] = matrix[at];
    }
    auto const right = km::quantize<T>(whole_blocks, 16);
    auto const by_rows = km::quantize<T>(matrix, {rows, columns}, {1, 16});
    auto const by_columns = km::quantize<T>(turned, {columns, rows}, {16, 1});
    std::vector<T> const codes = km::unpack<T>(by_rows.elements);
    CHECK(by_rows.stride == (T::bit_count == 4 ? 38 : 40));
    CHECK(km::pack<T>(codes) == by_rows.elements);
    for (std::size_t at = 0; at < matrix.size(); ++at) {
        std::size_t const row = at / columns, column = at % columns;
        CHECK(by_rows[at] == right[row * padded + column]);
        CHECK(by_columns[column * rows + row] == right[row * padded + column]);
        CHECK(codes.at(row * by_rows.stride + column).bits() == right.element(row * padded + column).bits());
        CHECK(by_columns.scales.at(column / 16 * rows + row) == right.scales[row * 3 + column / 16]);
    }
    CHECK_REFUSED(km::quantize<T>(matrix, {rows, padded}), "111 values are not a matrix of 3 x 48");
    CHECK_REFUSED(km::quantize<T>(matrix, {rows, columns}, {2, 16}), "in one row or one column");
    CHECK_REFUSED(by_rows[111], "a matrix of 3 x 37 has no element 111");
}

TEST_CASE("swizzled scales are a transposition of whole panels, padded with ones") {
    std::size_t const rows = 35, blocks = 9;
    std::mt19937 random(3);
    std::vector<km::e8m0> scales(rows * blocks);
    std::ranges::generate(scales, [&] { return km::e8m0::from_bits(random() % 127); });
    std::vector<km::e8m0> const swizzled = km::swizzle_scales(scales, {rows, blocks});
    REQUIRE(swizzled.size() == 64 * 16);
    for (std::size_t at = 0; at < swizzled.size(); ++at) {
        std::size_t const row = at / 512 * 32 + at % 2 * 16 + at / 4 % 16;
        std::size_t const block = at / 256 % 2 * 8 + at / 2 % 2 * 4 + at / 64 % 4;
        CHECK(swizzled[at] == (row < rows && block < blocks ? float{scales[row * blocks + block]} : 1));
    }
    CHECK_REFUSED(km::swizzle_scales(scales, {rows, 8}), "315 scales are not a matrix of 35 x 8");
}
