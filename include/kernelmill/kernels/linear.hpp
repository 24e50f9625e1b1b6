// The ready-made linear layer, with plain or packed weights, and any epilogue.
#pragma once

#include <kernelmill/generate/program.hpp>
#include <kernelmill/kernels/matrix_operand.hpp>
#include <kernelmill/kernels/tuned.hpp>
#include <kernelmill/kernels/weights.hpp>
#include <kernelmill/runtime/arguments.hpp>
#include <kernelmill/runtime/stream.hpp>

namespace kernelmill {

struct linear_operands {
    /// (row, k), of f16, bf16 or f32.
    operand x = {};
    /// Packed weights, or a view (n, k) of the type of `x`.
    matrix_operand w = {};
    /// (row, n), and (n): floats of 16 or 32 bits.
    operand y = {};
    operand bias = {};
    /// Like `w`, which is then a gate: the result is silu(x w + bias) times x up.
    matrix_operand up = {};
    /// The views and numbers of an epilogue, by name.
    std::vector<argument> extra = {};
};

/// What becomes of the sums, in place of a store to `y`.
struct linear_epilogue {
    using constants = std::array<int, 4>;

    /// Of the kernel, and of its tuned schedules.
    std::string name = {};
    /// Gets the f32 sums over "row" and "n", after any bias and gate. It declares its tensors and scalars, and stores.
    /// It depends on nothing but its arguments, as it is called only once for equal ones.
    void (*define)(dynamic& kernel, dynamic::value const& sums, constants const& given) = nullptr;
    constants given = {};

    bool operator==(linear_epilogue const&) const = default;
};

struct linear_options {
    /// Over "row", "n" and "k". What it leaves out is chosen.
    kernelmill::schedule schedule = {};
    kernelmill::stream stream = {};
    /// As for `km::on`. The `prepare_` twin tells how much a call needs.
    std::span<std::byte> workspace = {};
    linear_epilogue epilogue = {};
};

/// Every error comes before the first launch. It may be called from any thread.
KERNELMILL_INLINE void linear(device const& where, linear_operands const& operands, linear_options const& options = {});
/// Generates and loads the code that serves this call, and launches nothing.
KERNELMILL_INLINE program prepare_linear(device const& where, linear_operands const& operands,
                                         linear_options const& options = {});

namespace detail {

inline auto linear_problem(linear_operands const& operands, linear_options const& options) {
    return problem_named(options.epilogue.name.empty() ? std::string_view("linear") : options.epilogue.name,
                         part_for("x", operands.x), part_for("w", operands.w), part_for("y", operands.y),
                         part_for("bias", operands.bias), part_for("up", operands.up));
}

} // namespace detail
} // namespace kernelmill

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/kernels/linear.ipp>
#endif
