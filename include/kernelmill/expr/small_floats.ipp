#include <kernelmill/expr/small_floats.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE formula integer_of_code(formula code, element_type type) {
    formula const word = code.as(value_type::i32);
    return is_signed(type) ? word << 28 >> 28 : word;
}

KERNELMILL_INLINE formula value_of_code(formula code, element_type type) {
    formula const word = code.as(value_type::u32);
    if (is_integer(type)) {
        return integer_of_code(code, type).as(value_type::f32);
    }
    formula const nan = word.like(0x7fc0'0000);
    if (type == element_type::e8m0) {
        // 2^-127 is subnormal.
        return select(word == 255, nan, (word << 23).at_least(1 << 22)).bits_as(value_type::f32);
    }
    if (type == element_type::e5m2) {
        return (word << 8).bits_as(value_type::f16).as(value_type::f32);
    }
    // With its fields in those of an f32, a code is a power of two too small, whether it is subnormal or not.
    small_format const format = format_of(type);
    formula const size = word & (format.sign() - 1);
    formula bits = size << (23 - format.fraction_bits) | (word & format.sign()) << (32 - bits_of(type));
    if (format.reserved != specials::none) {
        bits = select((format.reserved == specials::top_is_nan ? size : word) == format.nan(), nan, bits);
    }
    return bits.bits_as(value_type::f32) * power_of_two(127 - format.bias);
}

/// The size of an f32 or f64 in units of the last place of a small float, and the code that a count of those makes.
class small_float_encoder {
public:
    small_float_encoder(formula x, element_type type, bool saturates)
        : x_(x), format_(format_of(type)), fraction_bits_(x.type() == value_type::f64 ? 52 : 23) {
        double limit = format_.decode(format_.largest());
        if (!saturates && format_.reserved != specials::none) {
            // One past the largest code is infinity, or else NaN.
            limit += power_of_two(format_.top_exponent() - format_.fraction_bits);
        }
        formula const clamped = (bits() & all_bits(x.type()) / 2).at_most(bits_of_constant(limit));
        u64 const least_normal = bits_of_constant(power_of_two(1 - format_.bias));
        formula const exponent = (clamped & ~0ULL << fraction_bits_).at_least(least_normal);
        u64 const one_and_last_place = bits_of_constant(1) + bits_of_constant(power_of_two(format_.fraction_bits));
        size_ = clamped.bits_as(x.type());
        per_unit_ = (exponent.like(one_and_last_place) - exponent).bits_as(x.type());
        int const dropped = fraction_bits_ - format_.fraction_bits;
        first_code_ = ((exponent >> dropped) - (least_normal >> dropped)).as(value_type::u32);
    }

    /// The addition rounds to a whole number, which it leaves in the low bits.
    formula nearest() const {
        formula const sum = size_.multiply_add(per_unit_, power_of_two(fraction_bits_));
        return code_of(sum.bits_as(without_sign(x_.type())).as(value_type::u32));
    }

    /// It rounds up where the random bits, added to the first 32 of the fraction, carry.
    formula stochastic(formula random_bits) const {
        formula const units = size_ * per_unit_;
        formula const whole = units.as(value_type::u32);
        formula const fraction = ((units - whole.as(x_.type())) * 0x1p32).as(value_type::u32);
        return code_of(whole + (fraction > ~random_bits).as(value_type::u32));
    }

private:
    formula bits() const { return x_.bits_as(without_sign(x_.type())); }
    u64 bits_of_constant(double number) const { return encode(x_.type(), number); }

    /// Only the low byte of `units` counts.
    formula code_of(formula units) const {
        formula const size = (units + first_code_) & 0xff;
        formula const top = x_.type() == value_type::f64 ? bits().high_word() : bits();
        formula code = size | (top >> (31 - format_.exponent_bits - format_.fraction_bits) & format_.sign());
        if (format_.reserved == specials::minus_zero_is_nan) {
            code = select(size == 0, size, code);
        }
        return select(x_ != x_, code.like(format_.nan()), code).as(value_type::u8); // NOLINT(misc-redundant-expression)
    }

    formula x_;
    small_format format_;
    int fraction_bits_;
    formula size_;
    formula per_unit_;
    formula first_code_;
};

/// The code is the exponent field of an f32.
inline formula scale_code_of(formula x, bool saturates) {
    if (is_integer(x.type())) {
        // With the bit after the leading one clear, rounding cannot carry into the exponent.
        formula const size = magnitude_of(x).as(without_sign(x.type()));
        x = size & ~(size >> 1);
    }
    formula const code =
        x.type() == value_type::f64
            ? ((x.bits_as(value_type::u64).high_word() >> 20 & 0x7ff).at_least(1023 - 127) - (1023 - 127)).at_most(255)
            : x.as(value_type::f32).bits_as(value_type::u32) >> 23 & 0xff;
    // NOLINTNEXTLINE(misc-redundant-expression)
    return (saturates && is_float(x.type()) ? select(x != x, code, code.at_most(254)) : code).as(value_type::u8);
}

/// An integer that an f32 does not hold exactly is past the end of every format but e8m0.
KERNELMILL_INLINE formula code_of_value(formula x, element_type type, bool saturates) {
    if (type == element_type::e8m0) {
        return scale_code_of(x, saturates);
    }
    return small_float_encoder(x.type() == value_type::f64 ? x : x.as(value_type::f32), type, saturates).nearest();
}

KERNELMILL_INLINE formula stochastic_code(formula x, formula random_bits, element_type type) {
    return small_float_encoder(x, type, true).stochastic(random_bits);
}

} // namespace kernelmill::detail
