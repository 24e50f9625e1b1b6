// Finds the vector work that a loop does between two multiplies, such as a softmax.
#pragma once

#include <kernelmill/graph/kernel_graph.hpp>
#include <kernelmill/support/config.hpp>

#include <optional>

namespace kernelmill::detail {

struct vector_phase {
    /// Its places in the body. It touches no LDS.
    std::size_t first = 0;
    std::size_t end = 0;
    /// Those that only the work before it reads.
    lean_vector<coordinate_id> leading_rings;
};

/// `body` is without its fills. None unless two waves share each SIMD, whose units can then each serve one of them.
KERNELMILL_INLINE std::optional<vector_phase> find_vector_phase(kernel_graph const& data, op_list const& body);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/pipelining/vector_phase.ipp>
#endif
