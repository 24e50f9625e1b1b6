// The element-wise functions that users write, and the types that each takes and gives.
#pragma once

#include <kernelmill/numeric/element_type.hpp>
#include <kernelmill/support/kind_set.hpp>

namespace kernelmill::detail {

// clang-format off
enum class function : std::uint8_t {
    add, subtract, multiply, negate, relu, gelu, divide, min, max, abs,
    exp, exp2, log2, reciprocal, sqrt, rsqrt, tanh, sigmoid, silu, round,
    modulo, multiply_high, multiply_add,
    less, less_equal, greater, greater_equal, equal, not_equal, logical_and, logical_or, logical_not, select,
    bit_and, bit_or, bit_xor, bit_not, shift_left, shift_right, extract_bits, combine_bits, concatenate,
    random_step, random_bits, random_uniform, scaled, stochastic_cast,
    sin, cos, erf, pow, order_key,
};
// clang-format on

/// Among the kinds of a kernel: it applies this function.
template <function Which>
struct applies {
    static constexpr function which = Which;
};

/// Only a kernel that applies one of these has the code that expands and emits it.
using costly_functions =
    kind_set<applies<function::divide>, applies<function::modulo>, applies<function::reciprocal>,
             applies<function::exp>, applies<function::exp2>, applies<function::log2>, applies<function::sqrt>,
             applies<function::rsqrt>, applies<function::tanh>, applies<function::sigmoid>, applies<function::silu>,
             applies<function::gelu>, applies<function::round>, applies<function::random_step>,
             applies<function::random_bits>, applies<function::random_uniform>, applies<function::sin>,
             applies<function::cos>, applies<function::erf>, applies<function::pow>>;

/// To nearest even or, to an integer, as C++ does; the same, but clamped to the finite values; the same bits.
enum class conversion : std::uint8_t { plain, saturating, bits };

constexpr type_set types_of_family(char family) {
    type_set found = 0;
    for (unsigned place = 0; element_traits const& traits : all_elements) {
        found |= (traits.family == family ? 1U : 0U) << place++;
    }
    return found;
}

inline constexpr type_set float_types = types_of_family('f');
inline constexpr type_set small_integer_types = just(element_type::i4) | just(element_type::u4);
inline constexpr type_set integer_types = (types_of_family('i') | types_of_family('u')) & ~small_integer_types;
inline constexpr type_set number_types = float_types | integer_types;
inline constexpr type_set small_float_types = types_of_family('s');
/// Those that have a sign and a fraction.
inline constexpr type_set small_element_types = small_float_types & ~just(element_type::e8m0);
inline constexpr type_set truth_type = just(element_type::boolean);

struct function_rule {
    /// As users write it.
    std::string_view name;
    /// A letter for each operand, and one for the result. 'T' is the one type that they share, which is among `takes`.
    /// The others are fixed: 'b'oolean, 'w' for u32, 'l' for u64 and 'f' for f32. A 'c' has any type, and is
    /// converted to f32.
    std::string_view operands;
    char result = 'T';
    type_set takes = 0;
};

constexpr element_type fixed_type(char letter) {
    using enum element_type;
    return letter == 'b' ? boolean : letter == 'w' ? u32 : letter == 'l' ? u64 : f32;
}

// clang-format off
/// In the order of `function`.
inline constexpr function_rule function_rules[]{
    {"+", "TT", 'T', number_types},
    {"-", "TT", 'T', number_types},
    {"*", "TT", 'T', number_types},
    {"-", "T", 'T', number_types},
    {"km::relu", "T", 'T', number_types},
    {"km::gelu", "T", 'T', float_types},
    {"/", "TT", 'T', number_types},
    {"km::min", "TT", 'T', number_types | truth_type},
    {"km::max", "TT", 'T', number_types | truth_type},
    {"km::abs", "T", 'T', number_types},
    {"km::exp", "T", 'T', float_types},
    {"km::exp2", "T", 'T', float_types},
    {"km::log2", "T", 'T', float_types},
    {"km::reciprocal", "T", 'T', float_types},
    {"km::sqrt", "T", 'T', float_types},
    {"km::rsqrt", "T", 'T', float_types},
    {"km::tanh", "T", 'T', float_types},
    {"km::sigmoid", "T", 'T', float_types},
    {"km::silu", "T", 'T', float_types},
    {"km::round", "T", 'T', float_types},
    {"%", "TT", 'T', integer_types},
    {"km::multiply_high", "TT", 'T', integer_types},
    {"km::multiply_add", "TTT", 'T', number_types},
    {"<", "TT", 'b', number_types},
    {"<=", "TT", 'b', number_types},
    {">", "TT", 'b', number_types},
    {">=", "TT", 'b', number_types},
    {"==", "TT", 'b', number_types | truth_type},
    {"!=", "TT", 'b', number_types | truth_type},
    {"&&", "bb", 'b'},
    {"||", "bb", 'b'},
    {"!", "b", 'b'},
    {"km::select", "bTT", 'T', number_types | truth_type | small_float_types | small_integer_types},
    {"&", "TT", 'T', integer_types | truth_type},
    {"|", "TT", 'T', integer_types | truth_type},
    {"^", "TT", 'T', integer_types | truth_type},
    {"~", "T", 'T', integer_types},
    {"<<", "TT", 'T', integer_types},
    {">>", "TT", 'T', integer_types},
    {"km::extract_bits", "Tww", 'T', integer_types},
    {"km::combine_bits", "TTT", 'T', integer_types},
    {"km::concatenate", "ww", 'l'},
    {"km::random_step", "w", 'w'},
    {"km::random_bits", "lww", 'w'},
    {"km::random_uniform", "lww", 'f'},
    {"km::scaled", "cc", 'f'},
    // The last operand is there only for its type.
    {"km::stochastic_cast", "cwT", 'T', small_element_types},
    {"km::sin", "T", 'T', float_types},
    {"km::cos", "T", 'T', float_types},
    {"km::erf", "T", 'T', float_types},
    {"km::pow", "TT", 'T', float_types},
    {"km::order_key", "T", 'l', number_types},
};
// clang-format on

constexpr function_rule const& rule_of(function which) { return function_rules[static_cast<int>(which)]; }

} // namespace kernelmill::detail
