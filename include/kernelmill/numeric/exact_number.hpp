// A plain C++ number of any type, kept exactly until the element type that it is to take is known.
#pragma once

#include <kernelmill/numeric/element_type.hpp>

#include <type_traits>

namespace kernelmill::detail {

/// It takes the type of the value that it meets.
template <class T>
concept plain_number = std::is_arithmetic_v<T> || element<T>;

/// It has no padding, so arrays of them can be joined by a bit cast.
struct exact_number {
    /// Of a double or of a 64-bit integer.
    std::uint64_t bits = 0;
    /// The `element_type` that is nearest to the C++ type that it was written in.
    std::uint64_t written_as = static_cast<std::uint64_t>(element_type::i32);

    constexpr exact_number() = default;

    template <plain_number Number>
    constexpr exact_number(Number const& number) : written_as(static_cast<std::uint64_t>(nearest_type<Number>())) {
        if constexpr (std::is_integral_v<Number>) {
            bits = static_cast<std::uint64_t>(number); // NOLINT(bugprone-signed-char-misuse): the sign is wanted
        } else if constexpr (std::is_arithmetic_v<Number>) {
            bits = real_bits_of(number, inexact::to_nearest).bits;
        } else if constexpr (is_integer(element_type_of<Number>)) {
            bits = static_cast<std::uint64_t>(int{number});
        } else {
            bits = real_bits_of<float>(number).bits;
        }
    }

    constexpr element_type type() const { return static_cast<element_type>(written_as); }
    constexpr double approximately() const { return decode(held_as(), bits); }

    /// Any number fits a float, which rounds it. Other types must hold it exactly.
    constexpr bool fits(element_type wanted) const {
        if (has_exponent(wanted)) {
            return true;
        }
        if (has_exponent(type())) {
            // No double is the largest integer of 64 bits, so what became that was clamped.
            return real_bits{bits}.size() == 0 || (as_real(wanted, as(wanted)).bits == bits &&
                                                   (bits_of(wanted) < 64 || as(wanted) != highest_bits(wanted)));
        }
        if (is_signed(type()) && bits >> 63U != 0) {
            return is_signed(wanted) && extended(wanted, bits) == bits;
        }
        return bits <= (wanted == element_type::boolean ? 1 : highest_bits(wanted));
    }

    /// Its bits in a type that it fits.
    constexpr std::uint64_t as(element_type wanted) const {
        if (!has_exponent(type()) && !has_exponent(wanted)) {
            return bits & all_bits(wanted);
        }
        return encode(wanted,
                      as_real(held_as(), bits, wanted == element_type::f64 ? inexact::to_nearest : inexact::to_odd));
    }

private:
    constexpr element_type held_as() const {
        return has_exponent(type()) ? element_type::f64 : is_signed(type()) ? element_type::i64 : element_type::u64;
    }

    template <class Number>
    static constexpr element_type nearest_type() {
        using enum element_type;
        if constexpr (element<Number>) {
            return element_type_of<Number>;
        } else if constexpr (std::is_integral_v<Number>) {
            return sizeof(Number) < 8 ? i32 : std::is_signed_v<Number> ? i64 : u64;
        } else {
            return f64;
        }
    }
};

} // namespace kernelmill::detail
