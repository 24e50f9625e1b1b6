// A kernel's arguments, collected as the emitters ask for them, and the formulas that give their values at launch.
#pragma once

#include <kernelmill/emit/machine.hpp>
#include <kernelmill/graph/kernel_graph.hpp>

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

class argument_list {
public:
    explicit argument_list(kernel_graph const& data) : data_(&data) {}

    lean_vector<kernel_frame::argument> arguments;
    lean_vector<argument_source> sources;
    launch_formulas formulas;

    /// The index of the argument that carries a launch-time expression.
    KERNELMILL_INLINE int index_of(expr value);
    KERNELMILL_INLINE int add_tensor_map(argument_source const& map);
    /// Copies a launch-time expression into `formulas`.
    KERNELMILL_INLINE expr add_formula(expr value);

private:
    KERNELMILL_INLINE int add(std::string_view stem, int size, kernel_frame::argument::passed how,
                              argument_source const& source);

    kernel_graph const* data_;
    side_table<expr, expr> copied_;
};

/// `name` with an underscore for each byte that is not an ASCII letter or digit.
KERNELMILL_INLINE std::string identifier_for(std::string_view name);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/emit/argument_list.ipp>
#endif
