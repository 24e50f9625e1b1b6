// Runs expressions on the host, node by node, and checks that they are what a back end takes.
#pragma once

#include <kernelmill/expr/formula.hpp>
#include <kernelmill/expr/legalize.hpp>

#include <vector>

namespace kernelmill::test {

class interpreter {
public:
    /// Of the expressions under `roots`.
    interpreter(detail::expr_pool const& pool, std::vector<detail::expr> const& roots);

    /// Added to the bits of each `reciprocal` and `reciprocal_root`, as a GPU's error.
    int skew = 0;

    /// Write the leaves, run, and read the rest.
    u64& operator[](detail::expr which) { return values_.at(which.index); }
    void run();

private:
    struct step {
        detail::expr which;
        detail::expr_node node;
        element_type operand_type{};
    };

    std::vector<step> steps_;
    std::vector<u64> values_;
};

/// What the kernel computes or is passed, for a legal expression, in the order in which it does.
std::vector<detail::expr> work_in_kernel(detail::expr_pool const& pool, detail::expr root);

/// The text of the first operation whose kind or types no back end takes, or nothing.
std::string illegal_part(detail::expr_pool const& pool, detail::expr root);

/// A leaf that is known at launch, or else differs between lanes.
detail::formula input_of(detail::expr_pool& pool, element_type type, int place, bool at_launch = false);

} // namespace kernelmill::test
