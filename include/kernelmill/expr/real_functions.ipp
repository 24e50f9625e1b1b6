// Functions that are computed alike in f32 and f64, with more terms for the second.
#include <kernelmill/expr/functions.hpp>

#include <numbers>

namespace kernelmill::detail::real_math {

inline bool is_double(formula x) { return x.type() == value_type::f64; }
inline formula fraction_of(formula x) { return x - x.apply(ex::round{}); }

/// The angle in turns, from -1/2 to 1/2. 1 / (2 pi) is taken in two parts, and the first product with its error.
inline formula turns_of(formula x) {
    double const high = is_double(x) ? 0x1.45f306dc9c883p-3 : 0x1.45f306p-3;
    double const low = is_double(x) ? -0x1.6b01ec5417056p-57 : 0x1.b9391p-28;
    formula const product = x * high;
    return fraction_of(fraction_of(product) + x.multiply_add(low, x.multiply_add(high, -product)));
}

/// Of up to a quarter turn either way, by Taylor's series.
inline formula sine_of_turns(formula turns) {
    constexpr double whole = 2 * std::numbers::pi;
    int const terms = is_double(turns) ? 11 : 7;
    double factors[11]{whole};
    for (int at = 1; at < terms; ++at) {
        factors[at] = -factors[at - 1] * whole * whole / (2 * at * (2 * at + 1));
    }
    formula sum = turns.like(factors[terms - 1]);
    for (int at = terms - 1; at-- > 0;) {
        sum = sum.multiply_add(turns * turns, factors[at]);
    }
    return turns * sum;
}

KERNELMILL_INLINE formula sin(formula x) {
    formula const turns = turns_of(x);
    return sine_of_turns(
        select(magnitude_of(turns) < 0.25, turns, select(turns < 0, x.like(-0.5), x.like(0.5)) - turns));
}

KERNELMILL_INLINE formula cos(formula x) { return sine_of_turns(x.like(0.25) - magnitude_of(turns_of(x))); }

inline formula erf_by_series(formula x, int terms) {
    double factor = 2 * std::numbers::inv_sqrtpi;
    for (int at = 1; at < terms; ++at) {
        factor /= -at;
    }
    formula sum = x.like(factor / (2 * terms - 1));
    for (int at = terms - 1; at > 0; --at) {
        factor *= -at;
        sum = sum.multiply_add(x * x, factor / (2 * at - 1));
    }
    return x * sum;
}

/// erfc(x) e^(x^2), for x from 1 up: Abramowitz and Stegun, 7.1.26.
inline formula scaled_erfc_in_f32(formula x) {
    formula const t = x.multiply_add(0.3275911, 1).apply(ex::reciprocal{});
    formula sum = x.like(1.061405429);
    for (double const factor : {-1.453152027, 1.421413741, -0.284496736, 0.254829592}) {
        sum = sum.multiply_add(t, factor);
    }
    return sum * t;
}

/// The same from 2 up, by the continued fraction 7.1.14 there.
inline formula scaled_erfc_in_f64(formula x) {
    formula above = x;
    formula below = x.like(1);
    for (int level = 50; level > 0; --level) {
        below = std::exchange(above, above.multiply_add(x, below * (level / 2.0)));
    }
    return f64_math::divide(below * std::numbers::inv_sqrtpi, above);
}

KERNELMILL_INLINE formula erf(formula x) {
    formula const size = magnitude_of(x).at_most(6);
    formula const rest = is_double(x) ? scaled_erfc_in_f64(size) * f64_math::exp(-(size * size))
                                      : scaled_erfc_in_f32(size) * f32_math::exp(-(size * size));
    return select(size < (is_double(x) ? 2 : 1), erf_by_series(x, is_double(x) ? 32 : 11),
                  select(x < 0, rest - 1, x.like(1) - rest));
}

/// The special cases are those of C.
KERNELMILL_INLINE formula pow(formula base, formula exponent) {
    formula const size = magnitude_of(base);
    // An infinite exponent needs the logarithm's sign, even beside 1.
    formula const logarithm = select(magnitude_of(exponent) < double_from(real_bits::infinity),
                                     is_double(base) ? f64_math::log2(size) : f32_math::log2(size), size - 1);
    formula const power = is_double(base) ? f64_math::exp2(exponent * logarithm) : f32_math::exp2(exponent * logarithm);
    auto const is_whole = [](formula x) { return x.apply(ex::round{}) == x; };
    formula const bits = base.bits_as(without_sign(base.type()));
    formula const is_negated =
        (bits > highest_bits(bits.type()) / 2) & is_whole(exponent) & ~is_whole(exponent * 0.5) & (exponent != 0);
    formula const is_one = (exponent == 0) | (base == 1) | ((size == 1) & is_whole(exponent));
    formula const is_complex = (base < 0) & (size < double_from(real_bits::infinity)) & ~is_whole(exponent);
    formula const result = select(is_one, base.like(1), power);
    return select(is_complex, base.like(double_from(real_bits::infinity | 1ULL << 51U)),
                  select(is_negated, -result, result));
}

} // namespace kernelmill::detail::real_math
