// From a staged graph to AMD assembly.
#pragma once

#include <kernelmill/amdgpu/backend.hpp>
#include <kernelmill/amdgpu/selection/copies.hpp>
#include <kernelmill/amdgpu/selection/multiply.hpp>
#include <kernelmill/emit/fragments.hpp>
#include <kernelmill/emit/walk.hpp>
#include <kernelmill/passes/staging/matrix_layouts.hpp>

namespace kernelmill::detail::amdgpu {

using capabilities = kind_set<>;

/// Its members are emitted only where they are used.
struct own_operations {
    emitter& out;
    backend& target;

    void operator()(detail::op::multiply_fragments const& product) const {
        matrix_instruction const& unit = instruction_of(out.data, product);
        product.types.promoted != 0
            ? emit_promoted_multiply(out, target, product)
            : emit_matrix_multiply(target, unit, product.types, fragment_products(out, product, unit));
    }
    void operator()(detail::op::direct_copy const& copy) const { emit_direct_copy(out, target, copy); }
    void operator()(detail::op::tensor_copy const& copy) const { emit_tensor_copy(out, target, copy); }
};

template <class Kinds, class Properties>
emitted_kernel emit_kernel(graph<Kinds, Properties> const& staged, expression_selector select) {
    kernel_graph& data = *staged.data;
    for (bool wants_relief = false;; wants_relief = true) {
        backend target(*data.gpu, data.tiling.options, select);
        target.relief().is_wanted = wants_relief;
        emitter out(data, target);
        emit_graph(staged, out, target, own_operations{out, target});
        try {
            return {out.frame(), target.finish(out.frame(), data.tiling.policy, data.tiling.seed),
                    std::move(out.arguments)};
        } catch (kernel_too_large const& refused) {
            if (wants_relief || refused.for_scalars || !target.relief().can_help()) {
                throw;
            }
        }
    }
}

} // namespace kernelmill::detail::amdgpu
