// The types and places of a GEMM's matrices, checked, with nothing left out.
#pragma once

#include <kernelmill/blas/gemm_problem.hpp>

namespace kernelmill::detail {

/// As stored: column-major, before any transpose. All in elements.
struct matrix_layout {
    element_type type{};
    std::int64_t rows = 0;
    std::int64_t columns = 0;
    std::int64_t batch = 0;
    std::int64_t leading = 0;
    std::int64_t stride = 0;

    bool empty() const { return rows == 0 || columns == 0 || batch == 0; }
    std::int64_t offset(std::int64_t row, std::int64_t column, std::int64_t matrix) const {
        return row + column * leading + matrix * stride;
    }
    /// From the first element to one past the last.
    std::int64_t span() const { return empty() ? 0 : offset(rows, columns - 1, batch - 1); }
};

struct gemm_layout {
    matrix_layout a;
    matrix_layout b;
    matrix_layout c;
    matrix_layout d;
    matrix_layout bias;
};

/// Operands count only for their types. Throws for a size, leading dimension or stride that is out of range.
KERNELMILL_INLINE gemm_layout layout_of(gemm_problem const& problem, gemm_operands const& operands = {});

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/blas/gemm_layout.ipp>
#endif
