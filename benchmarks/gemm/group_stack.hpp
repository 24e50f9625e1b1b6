// The matrices of all groups, stacked as km::grouped_gemm takes them.
//
// Where the groups differ in n, each column of op(B) is a row of x, and op(A) is w. Where they differ in m, each row of
// op(A) is a row of x, and op(B) is w. Every matrix keeps its contiguous axis.
#pragma once

#include "trial.hpp"

#include <kernelmill/kernels/grouped_gemm.hpp>

namespace kernelmill::client {

/// Why one km::grouped_gemm cannot compute these groups; empty if it can.
std::string_view obstacle_to_stacking(std::span<gemm_problem const> groups, trial_settings const& settings);

class group_stack {
public:
    /// Uploads the inputs. The groups have no obstacle, and outlive this.
    group_stack(std::span<trial const> groups, device const& where);

    grouped_gemm_operands const& operands() const { return operands_; }
    /// From a schedule over m and n to one over the kernel's row and n, and back.
    schedule for_kernel(schedule const& wanted) const;
    schedule for_problem(schedule const& chosen) const;

    /// Each group's D, as the device holds it now. Throws if the padding of the stack has changed.
    std::vector<host_matrix> results() const;

private:
    /// Whether m or n, whichever x and y or w take from this operand, runs over its stored rows and not its columns.
    bool stacks_rows(operand_name name) const;
    /// With room for the operand of every group: side by side, or else as a batch.
    host_matrix blank(operand_name name, bool side_by_side) const;
    /// Calls `visit(group, row, column, stacked row, stacked column)` for each element of x or y.
    void for_each_element(operand_name name, auto visit) const;
    operand upload_x(operand_name name);
    matrix_operand upload_w(operand_name name);

    std::span<trial const> groups_;
    device where_;
    bool along_m_;
    std::vector<std::int32_t> ends_;
    host_matrix y_;
    buffer<std::byte> x_buffer_;
    buffer<std::byte> w_buffer_;
    buffer<std::byte> y_buffer_;
    buffer<std::int32_t> ends_buffer_;
    grouped_gemm_operands operands_;
};

} // namespace kernelmill::client
