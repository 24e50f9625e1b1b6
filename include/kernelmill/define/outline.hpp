// As much of a definition as a schedule depends on, in a form that a constant expression can hold.
#pragma once

#include <kernelmill/define/definition.hpp>
#include <kernelmill/target/matrix_instruction.hpp>

#include <array>
#include <bit>
#include <string_view>

namespace kernelmill::detail {

/// `set` has no more members than a tensor has axes.
constexpr bounded_vector<int, most_axes> list_of(dimension_set set) {
    bounded_vector<int, most_axes> axes;
    for (; set != 0; set &= set - 1) {
        axes.push_back(std::countr_zero(set));
    }
    return axes;
}

/// The type that a reduction of `type` works in.
constexpr element_type accumulated_type(element_type type) {
    using enum element_type;
    return bits_of(type) >= 32 ? type : is_float(type) ? f32 : is_signed(type) ? i32 : u32;
}

/// An input of a contraction. Contractions of the same term along the same dimension share one.
struct operand_outline {
    element_type type{};
    dimension_set dimensions = 0;
    int reduced = 0;

    // The rest bears only on speed, and a kernel's type leaves it out.

    /// If it is just a tensor, or is unpacked from one: which, and its innermost dimension.
    int tensor = -1;
    int inner = -1;
    /// It is computed, or is not aligned in this call, so work-items move it.
    bool handled = false;
    /// It is computed from a tensor with elements of so many bits, and can be `unpacked_in_registers`; else 0.
    int narrow_bits = 0;

    constexpr bool is_misaligned() const { return handled && tensor >= 0 && narrow_bits == 0; }
};

struct product_outline {
    /// Indices into `kernel_outline::operands`.
    int left = 0;
    int right = 0;
    /// Of its scales; 0 without any.
    int block = 0;
    int promoted = 0;
};

using reduced_blocks = std::array<int, most_dimensions>;

struct kernel_outline {
    bounded_vector<std::string_view, most_dimensions> dimensions;
    /// The dimensions that the first store goes over, outermost first.
    bounded_vector<int, most_axes> output;
    bounded_vector<operand_outline, 2 * most_contractions> operands;
    bounded_vector<product_outline, most_contractions> products;
    /// The dimension of the reductions, or -1; and whether the first of them `reduces_rows`.
    int reduced = -1;
    bool reduces_rows = false;
    /// A dimension of the output, or -1. Each place along it gets the reduction of just its share of the tiles.
    int parts = -1;

    /// By dimension, the longest block that is reduced along it, or 0. A kernel's type leaves it out.
    reduced_blocks blocks{};
    /// Likewise, the most elements of an output that share their bytes along it, or 0.
    reduced_blocks packing{};
    /// Likewise, the most places of any tensor that share an element or bytes along it, or 0. It is a power of two, and
    /// a tile is a multiple or a divisor of it.
    reduced_blocks periods{};
    /// Likewise, those of the definition.
    merged_sides sides;

    // The rest bears only on speed, and a kernel's type leaves it out.

    /// The registers that one element of each tensor that is read along the reduced dimension takes.
    int row_registers = 1;
    /// The innermost dimension of a tensor that has the output's innermost further out, or -1.
    int transposed = -1;
    /// Of the elements of the tensors that have the most dimensions, the largest.
    int element_bytes = 4;
    /// Of a kernel with contractions: in this call some matrix is not aligned.
    bool unaligned = false;

    /// Marks as `handled` each operand that is a tensor for whose index `is_misaligned` holds.
    constexpr void handle_misaligned(auto is_misaligned) {
        for (operand_outline& operand : operands) {
            operand.handled = operand.handled || (operand.tensor >= 0 && is_misaligned(operand.tensor));
        }
    }

    constexpr product_types types_of(product_outline product) const {
        return {operands[product.left].type, operands[product.right].type, product.block, product.promoted};
    }
};

/// Whether it goes along the innermost dimension of the first tensor that has all of its operand's, if any has.
KERNELMILL_INLINE bool reduces_rows(definition const& source, term::reduction const& folded);

inline product_types types_of(definition const& source, term::contraction const& sum) {
    return {source.terms[sum.left].type, source.terms[sum.right].type, sum.block, sum.promoted};
}

/// `operands` holds the term and the contracted dimension of each of the outline's.
KERNELMILL_INLINE void add_product(kernel_outline& outline, lean_vector<std::pair<term_id, int>>& operands,
                                   definition const& source, term::contraction const& sum);

KERNELMILL_INLINE reduced_blocks blocks_reduced_by(definition const& source, lean_vector<term_id> const& terms);

/// Its names point into `source`.
KERNELMILL_INLINE kernel_outline outline_of(definition const& source);

} // namespace kernelmill::detail
