// As much of a definition as a schedule depends on, in a form that a constant expression can hold.
#pragma once

#include <kernelmill/define/definition.hpp>

#include <string_view>

namespace kernelmill::detail {

/// An input of a contraction. Contractions of the same term along the same dimension share one.
struct operand_outline {
    element_type type{};
    dimension_set dimensions = 0;
    int reduced = 0;
};

struct product_outline {
    /// Indices into `kernel_outline::operands`.
    int left = 0;
    int right = 0;
};

struct kernel_outline {
    bounded_vector<std::string_view, most_dimensions> dimensions;
    /// The dimensions of the first store's tensor, outermost first.
    bounded_vector<int, most_axes> output;
    bounded_vector<operand_outline, 2 * most_contractions> operands;
    bounded_vector<product_outline, most_contractions> products;
    /// The dimension of the reductions, or -1; and whether the first tensor that has it has it innermost.
    int reduced = -1;
    bool reduces_rows = false;
};

/// Its names point into `source`.
KERNELMILL_INLINE kernel_outline outline_of(definition const& source);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/define/outline.ipp>
#endif
