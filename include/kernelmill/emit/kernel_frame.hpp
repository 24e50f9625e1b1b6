// What a back end hands over: a kernel's text, its arguments, and the formulas that give their values at launch.
#pragma once

#include <kernelmill/expr/kinds.hpp>
#include <kernelmill/support/error.hpp>
#include <kernelmill/support/lean_vector.hpp>

#include <string>

namespace kernelmill::detail {

/// Launch-time expressions, each after its operands. They refer to each other by their places here.
using launch_formulas = table<expr, expr_node>;

inline constexpr std::size_t most_launch_formulas = 4096;
inline constexpr int most_argument_bytes = 4096;
inline constexpr int tensor_map_bytes = 128;

struct argument_source {
    /// Of a buffer or a tensor map, the index into the definition's tensors; else -1.
    int tensor = -1;
    /// Of a buffer or a value.
    expr formula;
    /// Of a tensor map. The box has its innermost axis first.
    element_type type{};
    bounded_vector<std::uint32_t, 5> box;
    int swizzle_bytes = 0;
    /// Unless it is -1, an axis of the box that never reaches past the tensor. One map then serves whole boxes, and one
    /// `for_rest` has what those leave.
    int trimmed_axis = -1;
    bool for_rest = false;
};

/// What a back end must know of a kernel beside its instructions.
struct kernel_frame {
    struct argument {
        enum class passed : std::uint8_t { by_value, as_buffer, as_tensor_map };

        /// Letters, digits and underscores.
        std::string name;
        int offset = 0;
        int size = 0;
        passed how = passed::by_value;
    };

    /// Letters, digits and underscores, starting with "km_".
    std::string symbol;
    int work_items = 0;
    int lds_bytes = 0;
    lean_vector<argument> arguments;

    static int end_of(lean_vector<argument> const& all) {
        return all.empty() ? 0 : all.back().offset + all.back().size;
    }
    int argument_bytes() const { return end_of(arguments); }
};

/// The refusal of a kernel that needs more registers or arguments, or a longer branch, than the target has.
class kernel_too_large : public error {
public:
    explicit kernel_too_large(std::string const& why, bool scalar = false) : error(why), for_scalars(scalar) {}

    /// Scalar registers or arguments, of which a frugal kernel needs fewer.
    bool for_scalars;
};

/// A back end's result.
struct kernel_text {
    std::string text;
    /// Of one work-item and of one wave; 0 where a later compiler allocates them.
    int vector_registers = 0;
    int accumulator_registers = 0;
    int scalar_registers = 0;
    /// The part of the frame's LDS that the launch must ask for, as the text does not declare it.
    int dynamic_lds_bytes = 0;
    /// Those that one workgroup's waves may lie on.
    int compute_units = 1;
};

/// `name` with an underscore for each byte that is not an ASCII letter or digit.
inline std::string identifier_for(std::string_view name) {
    std::string identifier(name);
    for (char& letter : identifier) {
        bool const is_plain =
            (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9');
        letter = is_plain ? letter : '_';
    }
    return identifier;
}

} // namespace kernelmill::detail
