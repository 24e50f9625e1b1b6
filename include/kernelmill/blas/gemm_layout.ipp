#include <kernelmill/blas/gemm_layout.hpp>
#include <kernelmill/define/limits.hpp>

namespace kernelmill::detail {

/// No GPU addresses more, and offsets below it cannot overflow.
inline constexpr std::int64_t most_matrix_elements = std::int64_t{1} << 56U;

inline element_type operand_type(std::string_view name, std::optional<element_type> stated, operand_place const& place,
                                 std::optional<element_type> otherwise) {
    if (stated && place.type && stated != place.type) {
        fail("{0}_type is {1}, but the operand {0} holds {2}", name, name_of(*stated), name_of(*place.type));
    }
    if (!stated && !place.type && !otherwise) {
        fail("the operand {0} has no element type of its own; set {0}_type", name);
    }
    return stated ? *stated : place.type ? *place.type : *otherwise;
}

inline matrix_layout lay_out(char name, matrix_layout matrix, std::optional<std::int64_t> leading,
                             std::optional<std::int64_t> stride) {
    matrix.leading = leading.value_or(matrix.rows);
    if (matrix.leading < matrix.rows) {
        fail("ld{0} is {1}, but {0} is stored with {2} rows; it must be at least {2}", name, matrix.leading,
             matrix.rows);
    }
    if (stride.value_or(0) < 0) {
        fail("stride_{} is {}; it must be at least 0", name, *stride);
    }
    auto const check_product = [&](std::int64_t step, std::int64_t count) {
        if (step > most_matrix_elements / (count > 0 ? count : 1)) {
            fail("{} spans more than 2^56 elements: {} steps of {}", name, count, step);
        }
    };
    check_product(matrix.leading, matrix.columns);
    // With one matrix the stride means nothing, whatever the caller wrote there.
    matrix.stride = stride && matrix.batch > 1 ? *stride : matrix.leading * matrix.columns;
    check_product(matrix.stride, matrix.batch);
    return matrix;
}

KERNELMILL_INLINE gemm_layout layout_of(gemm_problem const& problem, gemm_operands const& operands) {
    auto const [m, n, k, batch] = std::array{problem.m, problem.n, problem.k, problem.batch};
    for (auto const& [name, size] : {std::pair{"m", m}, {"n", n}, {"k", k}, {"batch", batch}}) {
        if (size < 0 || size > most_extent) {
            fail("{} is {}; it must be from 0 to {}", name, size, most_extent);
        }
    }
    // A that is not read may be left out, and then any type serves.
    bool const follows_d = !operands.a.given && !problem.a_type && (problem.d_type || operands.d.type);
    element_type const a = follows_d ? operand_type("d", problem.d_type, operands.d, {})
                                     : operand_type("a", problem.a_type, operands.a, {});
    element_type const b = operand_type("b", problem.b_type, operands.b, a);
    element_type const d = operand_type("d", problem.d_type, operands.d, a);
    element_type const c = operand_type("c", problem.c_type, operands.c, d);
    bool const turn_a = problem.transpose_a;
    bool const turn_b = problem.transpose_b;
    return {lay_out('a', {a, turn_a ? k : m, turn_a ? m : k, batch}, problem.lda, problem.stride_a),
            lay_out('b', {b, turn_b ? n : k, turn_b ? k : n, batch}, problem.ldb, problem.stride_b),
            lay_out('c', {c, m, n, batch}, problem.ldc, problem.stride_c),
            lay_out('d', {d, m, n, batch}, problem.ldd, problem.stride_d),
            {operand_type("bias", problem.bias_type, operands.bias, d), m, 1, 1, m, m}};
}

} // namespace kernelmill::detail
