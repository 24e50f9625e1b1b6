// Checks the types of a function's operands against its rule. The compiler and the run-time builder both use this.
#pragma once

#include <kernelmill/expr/function.hpp>
#include <kernelmill/support/bounded_vector.hpp>

namespace kernelmill::detail {

struct operand_typing {
    static constexpr int unknown = -1;

    /// An `element_type`. A plain number has the one that it was written in, and takes on another where it can.
    int type = unknown;
    bool is_number = false;
};

struct function_typing {
    enum class problem : std::uint8_t { none, types_differ, type_not_taken, needs_fixed_type };

    problem wrong = problem::none;
    /// Places among the operands: the one at fault, and the one that gives the shared type.
    int culprit = 0;
    int model = 0;
    int shared = operand_typing::unknown;
    int result = operand_typing::unknown;
};

/// A float never becomes an integer unasked, and only a bool is a boolean.
constexpr bool can_take_type(operand_typing given, int wanted) {
    if (given.type == operand_typing::unknown || wanted == operand_typing::unknown || given.type == wanted) {
        return true;
    }
    auto const from = static_cast<element_type>(given.type);
    auto const to = static_cast<element_type>(wanted);
    return given.is_number && (has_exponent(to) ? from != element_type::boolean : is_integer(to) && is_integer(from));
}

/// A value of a known type says most. Among plain numbers alone, a float does.
constexpr int say_in_type(operand_typing given) {
    if (!given.is_number) {
        return given.type == operand_typing::unknown ? 3 : 4;
    }
    return has_exponent(static_cast<element_type>(given.type)) ? 2 : 1;
}

constexpr function_typing type_function(function which, bounded_vector<operand_typing, 3> const& operands) {
    using enum function_typing::problem;
    function_rule const& rule = rule_of(which);
    function_typing found;
    for (int at = 0, most_say = 0; at < static_cast<int>(operands.size()); ++at) {
        if (rule.operands[at] == 'T' && say_in_type(operands[at]) > most_say) {
            most_say = say_in_type(operands[at]);
            found.model = at;
            found.shared = operands[at].type;
        }
    }
    found.result = rule.result == 'T' ? found.shared : static_cast<int>(fixed_type(rule.result));
    for (; found.culprit < static_cast<int>(operands.size()); ++found.culprit) {
        char const letter = rule.operands[found.culprit];
        if (letter != 'c' && !can_take_type(operands[found.culprit],
                                            letter == 'T' ? found.shared : static_cast<int>(fixed_type(letter)))) {
            found.wrong = letter == 'T' ? types_differ : needs_fixed_type;
            return found;
        }
    }
    found.culprit = found.model;
    if (found.shared != operand_typing::unknown && (rule.takes >> found.shared & 1U) == 0) {
        found.wrong = type_not_taken;
    }
    return found;
}

/// Small floats pair freely; any other type pairs with itself.
inline constexpr type_set small_matrix_types = small_element_types;
inline constexpr type_set matrix_types = float_types | just(element_type::i8) | small_matrix_types;
/// With scales that vary along the sum, any two of these pair.
inline constexpr type_set block_scaled_types = matrix_types | small_integer_types | just(element_type::u8);
constexpr bool is_instruction_block(int size) { return size == 16 || size == 32; }

/// The low bits of a u32 can stand for a float of 16 bits, and those of a u8 for any type that is narrower.
constexpr bool can_reinterpret(element_type from, element_type to) {
    auto const stands_in = [](element_type narrow, element_type wide) {
        return (is_float(narrow) && bits_of(narrow) == 16 && wide == element_type::u32) ||
               (is_packed(narrow) && wide == element_type::u8);
    };
    return from != element_type::boolean && to != element_type::boolean &&
           (bits_of(from) == bits_of(to) || stands_in(from, to) || stands_in(to, from));
}

} // namespace kernelmill::detail
