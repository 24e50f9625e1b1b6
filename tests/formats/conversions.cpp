// Conversions in kernels to and from the small floats.
#include "coded_trial.hpp"
#include "refused.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>

namespace km = kernelmill;
using namespace km::test;
using enum km::element_type;
using km::element_type;
using km::detail::decode;
using km::detail::encode;

namespace {

/// Work along one dimension.
struct row_trial : coded_trial {
    km::dynamic::value column(element_type type, codes const& contents) {
        return input(type, {n}, {{std::ssize(contents)}}, contents);
    }
    /// A code of fewer than 8 bits gets a byte to itself.
    void expect(km::dynamic::value const& found, codes const& right) {
        store(km::detail::is_packed(found.type()) ? km::reinterpret(u8, found) : found, {n}, {{std::ssize(right)}},
              right);
    }
    /// Few elements for each work-item keep the code short.
    void check() { coded_trial::check(km::schedule{}.tile(n = 256)); }
};

codes every_code(element_type type) {
    return each(std::size_t{1} << bits_of(type), [](std::size_t at) { return at; });
}

template <class Use>
km::u64 with_host_type(element_type type, Use use) {
    switch (type) {
    case e4m3: return use(km::e4m3{}).bits();
    case e5m2: return use(km::e5m2{}).bits();
    case e4m3fnuz: return use(km::e4m3fnuz{}).bits();
    case e5m2fnuz: return use(km::e5m2fnuz{}).bits();
    case e2m3: return use(km::e2m3{}).bits();
    case e3m2: return use(km::e3m2{}).bits();
    default: return use(km::e2m1{}).bits();
    }
}

/// What the host's types give, or for the wider ones the manual.
km::u64 converted(element_type type, double value, bool saturates) {
    if (saturates && type == e8m0) {
        return km::e8m0::saturated(value).bits();
    }
    if (saturates && km::detail::is_small_float(type)) {
        return with_host_type(type, [&](auto model) { return model.saturated(value); });
    }
    km::u64 const bits = encode(type, value);
    return saturates && std::isinf(decode(type, bits)) ? bits - 1 : bits;
}

/// In `source`: each value of `type`, each midpoint, and the neighbours of those; then what is out of range.
codes hard_values(element_type source, element_type type) {
    std::vector<double> sizes{0, 1e-45, 1e-310, 0x1p-127, 0x1p127, 0x1p128, 1e30, 1e300, INFINITY, NAN};
    double below = 0;
    for (km::u64 const code : every_code(type)) {
        if (double const above = decode(type, code); above > below && std::isfinite(above)) {
            sizes.insert(sizes.end(), {(below + above) / 2, above, above + (above - below) / 2});
            below = above;
        }
    }
    return each(sizes.size() * 6, [&](std::size_t at) {
        km::u64 const bits = encode(source, at % 2 == 0 ? sizes[at / 6] : -sizes[at / 6]) + at / 2 % 3 - 1;
        return source == boolean ? bits % 2 : bits & km::detail::all_bits(source);
    });
}

std::vector<element_type> all_types() {
    std::vector<element_type> types(std::size(km::detail::all_elements));
    std::ranges::generate(types, [next = 0]() mutable { return static_cast<element_type>(next++); });
    return types;
}

std::vector<element_type> small_types() {
    std::vector<element_type> types = all_types();
    std::erase_if(types, [](element_type type) { return !km::detail::is_small_float(type); });
    return types;
}

} // namespace

TEST_CASE("in a kernel, every code of every small float has the value that ml_dtypes gives it") {
    char const* const shared = std::getenv("KERNELMILL_SHARED");
    if (shared == nullptr) {
        skip("the tables are under KERNELMILL_SHARED, which is not set");
        return;
    }
    for (element_type const type : small_types()) {
        std::ifstream lines(fmt::format("{}/reference/number-formats/{}.csv", shared, name_of(type)));
        std::vector<double> values(every_code(type).size());
        std::string line;
        std::getline(lines, line);
        while (std::getline(lines, line)) {
            values.at(std::stoul(line, nullptr, 16)) = std::stod(line.substr(line.find(',') + 1));
        }
        row_trial trial;
        trial.expect(km::cast(f32, trial.column(type, every_code(type))), encoded(f32, values));
        trial.check();
    }
}

TEST_CASE_FIXTURE(row_trial, "the two families of 8-bit floats read the same bytes differently") {
    codes const bytes{0x40, 0x7f, 0x80};
    expect(km::cast(f32, column(e4m3, bytes)), encoded(f32, {2, NAN, -0.0}));
    expect(km::cast(f32, column(e4m3fnuz, bytes)), encoded(f32, {1, 240, NAN}));
    expect(km::cast(f32, column(e5m2, bytes)), encoded(f32, {2, NAN, -0.0}));
    expect(km::cast(f32, column(e5m2fnuz, bytes)), encoded(f32, {1, 57344, NAN}));
    check();
}

TEST_CASE_FIXTURE(row_trial, "integers of 4 bits have their values, and wrap or clamp as wider ones do") {
    codes const nibbles{0, 7, 8, 15};
    expect(km::cast(f16, column(i4, nibbles)), encoded(f16, {0, 7, -8, -1}));
    expect(km::cast(bf16, column(u4, nibbles)), encoded(bf16, {0, 7, 8, 15}));
    expect(km::cast(i16, column(i4, nibbles)), {0, 7, 0xfff8, 0xffff});
    km::dynamic::value const whole = column(i32, encoded(i32, {-9, -1, 9, 17}));
    expect(km::cast(i4, whole), {7, 15, 9, 1});
    expect(km::saturating_cast(i4, whole), {8, 15, 7, 7});
    expect(km::saturating_cast(u4, whole), {0, 0, 9, 15});
    expect(km::cast(i4, column(f32, encoded(f32, {-2.9, 100, -100, NAN}))), {14, 7, 8, 0});
    check();
}

TEST_CASE("every code of a small float converts to every type") {
    for (element_type const from : small_types()) {
        CAPTURE(name_of(from));
        codes const given = every_code(from);
        for (bool const saturates : {false, true}) {
            row_trial trial;
            km::dynamic::value const x = trial.column(from, given);
            for (element_type const to : all_types()) {
                trial.expect(saturates ? km::saturating_cast(to, x) : km::cast(to, x),
                             to == from && !saturates ? given : each(given.size(), [&](std::size_t code) {
                                 return converted(to, decode(from, code), saturates);
                             }));
            }
            trial.check();
        }
    }
}

TEST_CASE("every type is rounded once to a small float: at each midpoint, beside it, and out of range") {
    for (element_type const from : all_types()) {
        if (km::detail::is_small_float(from)) {
            continue;
        }
        CAPTURE(name_of(from));
        codes given;
        for (element_type const to : small_types()) {
            std::ranges::copy(hard_values(from, to), std::back_inserter(given));
        }
        std::ranges::sort(given);
        given.erase(std::unique(given.begin(), given.end()), given.end());
        row_trial trial;
        km::dynamic::value const x = trial.column(from, given);
        for (element_type const to : small_types()) {
            for (bool const saturates : {false, true}) {
                trial.expect(saturates ? km::saturating_cast(to, x) : km::cast(to, x),
                             each(given.size(), [&](std::size_t at) {
                                 double const value =
                                     from == i64   ? km::detail::real_bits_of(static_cast<km::i64>(given[at])).value()
                                     : from == u64 ? km::detail::real_bits_of(given[at]).value()
                                                   : decode(from, given[at]);
                                 return converted(to, value, saturates);
                             }));
            }
        }
        trial.check();
    }
}

TEST_CASE("stochastic rounding gives what the host does, also with the bits at which it turns") {
    std::mt19937 random(1);
    for (element_type const type : small_elements) {
        codes const hard = hard_values(f32, type);
        codes const given = each(8 * hard.size(), [&](std::size_t at) { return hard[at / 8]; });
        codes const bits = each(given.size(), [&](std::size_t at) {
            return std::array<km::u64, 8>{0,        1,       0x7fff'ffff, 0x8000'0000, 0xffff'ffff, random() % 9000,
                                          random(), random()}[at % 8];
        });
        row_trial trial;
        trial.expect(km::stochastic_cast(type, trial.column(f32, given), trial.column(u32, bits)),
                     each(given.size(), [&](std::size_t at) {
                         return with_host_type(
                             type, [&](auto model) { return model.stochastic(decode(f32, given[at]), bits[at]); });
                     }));
        trial.check();
    }
}

TEST_CASE("stochastic rounding with a kernel's own random bits has no bias") {
    int const draws = 400;
    std::mt19937 random(2);
    std::vector<km::device> const all = every_device();
    for (std::size_t turn = 0; turn < std::size(small_elements) && !all.empty(); ++turn) {
        element_type const type = small_elements[turn];
        int const gaps = static_cast<int>(converted(type, INFINITY, true));
        std::vector<double> parts(gaps);
        std::ranges::generate(parts, [&] { return std::uniform_int_distribution(10, 118)(random) / 128.0; });
        coded_trial trial;
        auto const x =
            trial.input(f32, {trial.m}, {{gaps}}, each(gaps, [&](std::size_t code) {
                            return encode(f32, std::lerp(decode(type, code), decode(type, code + 1), parts[code]));
                        }));
        auto const bits = km::random_bits(turn, trial.kernel.index(trial.n), trial.kernel.index(trial.m));
        trial.store(km::stochastic_cast(type, x, bits), {trial.m, trial.n}, {{gaps, draws}}, {});
        codes const found = trial.run(all[turn % all.size()], km::schedule{}.tile(trial.m = 1, trial.n = 512));
        double squares = 0;
        double excess = 0;
        for (int code = 0; code < gaps; ++code) {
            auto const row = std::span(found).subspan(std::size_t{draws} * code, draws);
            auto const ups = std::ranges::count(row, code + 1);
            CHECK(ups + std::ranges::count(row, code) == draws);
            double const deviations =
                (static_cast<double>(ups) - parts[code] * draws) / std::sqrt(draws * parts[code] * (1 - parts[code]));
            squares += deviations * deviations;
            excess += deviations;
        }
        // Chi-squared, and the sum of normal variables, each within four standard deviations.
        CHECK(squares < gaps + 4 * std::sqrt(2.0 * gaps));
        CHECK(std::abs(excess) < 4 * std::sqrt(gaps));
    }
}

TEST_CASE_FIXTURE(row_trial, "small floats are selected, meet plain numbers, and are reinterpreted") {
    codes const bytes{0x00, 0x3b, 0x80, 0xf7};
    auto const raw = column(u8, bytes);
    expect(km::select(raw < 0x80, km::reinterpret(e4m3, raw), -1.1), {0x00, 0x3b, 0xb9, 0xb9});
    expect(km::select(raw < 0x80, 3, km::reinterpret(e2m1, raw)), {5, 5, 0, 7});
    expect(km::select(raw == 0, km::e8m0{8}, 0.25), {130, 125, 125, 125});
    expect(km::reinterpret(e3m2, raw), {0x00, 0x3b, 0x00, 0x37});
    expect(km::reinterpret(i8, km::reinterpret(e5m2fnuz, raw)), bytes);
    expect(km::cast(f32, raw) * km::e2m3{0.5}, encoded(f32, {0, 29.5, 64, 123.5}));
    check();
}

TEST_CASE_FIXTURE(row_trial, "a small float has no arithmetic") {
    auto const x = kernel.tensor("x", e4m3, {n});
    auto const wide = km::cast(f32, x);
    CHECK_REFUSED(x + x, "tensor \"x\" is e4m3, which + does not take; convert it with km::cast");
    CHECK_REFUSED((void)(x < 1), "which < does not take");
    CHECK_REFUSED(km::max(x, km::blocks(32, n)), "which km::max does not take");
    CHECK_REFUSED(km::reinterpret(e2m1, x), "is e4m3, whose bits cannot be read as e2m1");
    CHECK_REFUSED(km::stochastic_cast(bf16, wide, 1), "km::stochastic_cast does not round to bf16");
    CHECK_REFUSED(km::stochastic_cast(e5m2, wide, wide), "operand 2 of km::stochastic_cast must be u32");
    CHECK_REFUSED(km::block_scale(e8m0, wide, km::blocks(32, n)), "km::block_scale does not round to e8m0");
    CHECK_REFUSED(km::quantize(e2m1, wide, x), "the scale of km::quantize is e4m3, but it must be e8m0");
}
