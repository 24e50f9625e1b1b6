// Reads from a kernel's graph which way its data take, and what keeps them from a faster one.
#pragma once

#include <kernelmill/explain/explanation.hpp>
#include <kernelmill/graph/kernel_graph.hpp>

namespace kernelmill::detail {

class path_finder {
public:
    /// With the graph after each pass.
    KERNELMILL_INLINE void watch(std::string_view pass, kernel_graph const& data);

    std::vector<operand_path> paths;
    std::vector<wave_role> roles;

private:
    KERNELMILL_INLINE void find_operands(kernel_graph const& data);
    KERNELMILL_INLINE void find_accesses(kernel_graph const& data);

    /// For each of the first `paths`, the ring that a fill writes it to, if any.
    lean_vector<coordinate_id> rings_;
    /// The tensors that those read.
    tensor_set staged_ = 0;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/explain/operand_paths.ipp>
#endif
