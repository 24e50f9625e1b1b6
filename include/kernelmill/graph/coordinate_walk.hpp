// Gives the expression for an index by following transforms back to the coordinates that are bound. Every address
// comes from here.
#pragma once

#include <kernelmill/graph/kernel_graph.hpp>

namespace kernelmill::detail {

/// Cheap to copy: a nested body gets a copy with its own bindings.
class coordinate_walk {
public:
    /// Binds the work-item and the workgroup. In a tile program, a dimension is at its first tile until something
    /// chooses another.
    KERNELMILL_INLINE explicit coordinate_walk(kernel_graph& graph);

    KERNELMILL_INLINE void bind(coordinate_id which, expr value);
    /// Adds what `nesting` binds for its body.
    KERNELMILL_INLINE coordinate_walk inside(op_id nesting) const;

    /// A view gives a u64; with `type` u32 it is computed in 32 bits, and wraps.
    KERNELMILL_INLINE formula index(coordinate_id which, value_type type = value_type::u32);
    /// `root` with each index in it replaced by its expression.
    KERNELMILL_INLINE formula resolve(expr root);

    /// Whether the current tile lies wholly inside its dimension.
    KERNELMILL_INLINE bool is_interior(int dimension) const;

private:
    KERNELMILL_INLINE formula follow(transform::split const& edge, coordinate_id wanted);
    KERNELMILL_INLINE formula follow(transform::bands const& edge, coordinate_id wanted);

    kernel_graph* graph_;
    lean_vector<std::pair<coordinate_id, expr>> bound_;
    lean_vector<coordinate_id> interior_;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/graph/coordinate_walk.ipp>
#endif
