#include <kernelmill/numeric/exact_number.hpp>

#include <doctest/doctest.h>

#include <cmath>
#include <limits>
#include <string>

namespace km = kernelmill;

TEST_CASE_TEMPLATE("an integer type's traits are those of its C++ type", T, km::i8, km::u8, km::i32, km::u32, km::i64,
                   km::u64) {
    using namespace km::detail;
    using limits = std::numeric_limits<T>;
    constexpr km::element_type type = km::element_type_of<T>;
    CHECK(km::name_of(type) == (limits::is_signed ? "i" : "u") + std::to_string(8 * sizeof(T)));
    CHECK(bytes_of(type) == sizeof(T));
    CHECK(highest_bits(type) == limits::max());
    CHECK(static_cast<km::i64>(extended(type, lowest_bits(type))) == limits::min());
    CHECK(decode(type, lowest_bits(type)) == static_cast<double>(limits::min()));

    auto const encoded = [](double value) { return static_cast<T>(encode(type, value)); };
    CHECK(encoded(NAN) == 0);
    CHECK(encoded(-0.99) == 0);
    CHECK(encoded(100.99) == 100);
    CHECK(encoded(-100.99) == (limits::is_signed ? static_cast<T>(-100) : 0));
    CHECK(encoded(std::ldexp(1.0, limits::digits)) == limits::max());
    CHECK(encoded(-INFINITY) == limits::min());
}

TEST_CASE_TEMPLATE("a plain number fits an integer type only if that holds it exactly", T, km::i8, km::u8, km::i32,
                   km::u32, km::i64, km::u64) {
    using limits = std::numeric_limits<T>;
    auto const fits = [](km::detail::exact_number number) { return number.fits(km::element_type_of<T>); };
    CHECK(fits(limits::min()));
    CHECK(fits(limits::max()));
    CHECK(fits(static_cast<double>(limits::min())));
    CHECK(fits(true));
    CHECK(fits(-1) == limits::is_signed);
    CHECK(fits(~0ULL) == (limits::digits == 64));
    CHECK(fits(std::numeric_limits<long long>::min()) == (limits::digits == 63));
    for (double const unfit : {std::ldexp(1.0, limits::digits), 0.5, -1e30, double{NAN}, double{INFINITY}}) {
        CHECK_FALSE(fits(unfit));
    }
    CHECK(static_cast<T>(km::detail::exact_number{limits::min()}.as(km::element_type_of<T>)) == limits::min());
}

TEST_CASE("only 0 and 1 fit a boolean") {
    auto const fits = [](km::detail::exact_number number) { return number.fits(km::element_type::boolean); };
    CHECK((fits(0) && fits(true) && fits(1.0)));
    CHECK_FALSE((fits(2) || fits(-1) || fits(0.5) || fits(NAN)));
}

TEST_CASE("a wide number is rounded once to a narrower float") {
    using km::detail::exact_number;
    // Each is just past a tie, which rounding to a double first would make it.
    km::u64 const past_f32_tie = (1ULL << 62U) + (1ULL << 38U) + 1;
    km::i64 const past_bf16_tie = -static_cast<km::i64>((1ULL << 62U) + (1ULL << 54U) + 1);
    CHECK(exact_number{past_f32_tie}.as(km::element_type::f32) == std::bit_cast<km::u32>(0x1.000002p62F));
    CHECK(exact_number{past_bf16_tie}.as(km::element_type::bf16) == km::bf16{-0x1.02p62}.bits());
    CHECK(float{km::bf16{past_bf16_tie}} == -0x1.02p62F);
    long double const least = std::numeric_limits<long double>::epsilon();
    CHECK(float{km::f16{0x1.002p0L + least}} == 0x1.004p0F);
    CHECK(float{km::f16{-0x1.006p0L + least}} == -0x1.004p0F);
    CHECK(float{km::f16{0x1.002p0L}} == 1);
    CHECK(float{km::e4m3{0x1.1p0L + least}} == 0x1.2p0F);
    CHECK(float{km::e8m0{2 - least}} == 1);
    CHECK(exact_number{~0ULL}.as(km::element_type::f64) == std::bit_cast<km::u64>(0x1p64));
}
