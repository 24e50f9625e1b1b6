// The bytes and operations that a step needs at the least. For `.ipp` files only.
#pragma once

#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/explain/explanation.hpp>
#include <kernelmill/graph/kernel_graph.hpp>
#include <kernelmill/runtime/executable.hpp>
#include <kernelmill/schedule/product_time.hpp>

namespace kernelmill::detail {

inline work_bound bound_of(launch_plan::origin const& step, target_info const& gpu) {
    work_bound bound;
    for (std::size_t tensor = 0; tensor < step.views.size(); ++tensor) {
        tensor_argument const& view = step.views[tensor];
        double bytes = step.source.tensors[tensor].bits() / 8.0;
        for (std::size_t axis = 0; axis < view.extents.size(); ++axis) {
            bytes *= view.strides[axis] != 0 || view.extents[axis] == 0 ? static_cast<double>(view.extents[axis]) : 1;
        }
        bound.bytes += bytes;
    }
    bound.memory_cycles = bound.bytes / gpu.speeds.memory / gpu.compute_units;
    target_info const seen = for_kernel(gpu, step.key.tiling.options, step.key.tiling.in_lanes);
    dimension_set const endless = step.source.program ? step.source.program->outline.endless : 0;
    for (term_node const& node : step.source.terms) {
        auto const* sum = held_if<term::contraction>(node.kind);
        dimension_set const spanned = sum != nullptr ? node.dimensions | only(sum->dimension) : 0;
        // Only the device knows how long a range is that no tensor bounds.
        if (sum == nullptr || (spanned & endless) != 0) {
            continue;
        }
        double products = 1;
        for (int const number : members(spanned | set_of(step.source.stores.front().spanned))) {
            std::int64_t const extent = step.extents.at(number);
            bool const is_one_tile = step.source.program && (step.source.program->outline.sized & only(number)) == 0;
            products *= static_cast<double>(is_one_tile ? step.key.tiling.tile.at(number) : extent);
        }
        product_types const types = types_of(step.source, *sum);
        bound.operations += 2 * products;
        bound.matrix_cycles +=
            products / multiplies_a_cycle(seen, instruction_for(seen, types, 0), types.a) / gpu.compute_units;
    }
    return bound;
}

} // namespace kernelmill::detail
