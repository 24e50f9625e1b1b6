// What docs/expressions.md says of every function and conversion, in plain C++ that shares no code with the library.
#pragma once

#include <kernelmill/expr/function.hpp>

#include <array>
#include <limits>
#include <optional>
#include <vector>

namespace kernelmill::test {

using detail::conversion;
using detail::function;

/// A value of any element type.
using number = long double;
static_assert(std::numeric_limits<number>::digits >= 64);

inline constexpr element_type all_types[]{
    element_type::f16,     element_type::bf16, element_type::f32, element_type::f64, element_type::i8,
    element_type::u8,      element_type::i32,  element_type::u32, element_type::i64, element_type::u64,
    element_type::boolean, element_type::i16,  element_type::u16};

number number_of(element_type type, u64 bits);
/// Of a value that the type holds.
u64 bits_of_number(element_type type, number value);

/// The results that are right: one, or for an approximate function a range.
struct allowed {
    number lowest = 0;
    number highest = 0;
    bool is_exact = true;

    bool has(number found) const;
};

bool is_approximate(function which, element_type shared);
allowed apply_plainly(function which, element_type shared, number a, number b, number c);
/// Nothing for the bits of a NaN, which may be those of any NaN.
std::optional<number> convert_plainly(conversion how, element_type from, number value, element_type to);

std::array<u32, 4> philox_4x32_10(std::array<u32, 4> counter, std::array<u32, 2> key);

/// A function, with the type that its 'T' operands share.
struct typed_function {
    function which{};
    element_type shared{};

    element_type type_for(char letter) const { return letter == 'T' ? shared : detail::fixed_type(letter); }
    element_type result_type() const { return type_for(detail::rule_of(which).result); }
    std::vector<element_type> operand_types() const {
        std::vector<element_type> types(detail::rule_of(which).operands.size());
        for (std::size_t at = 0; at < types.size(); ++at) {
            types[at] = type_for(detail::rule_of(which).operands[at]);
        }
        return types;
    }
};

} // namespace kernelmill::test
