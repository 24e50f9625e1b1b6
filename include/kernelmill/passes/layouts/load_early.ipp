#include <kernelmill/analysis/loop_shapes.hpp>
#include <kernelmill/passes/layouts/load_early.hpp>
#include <kernelmill/passes/staging/matrix_layouts.hpp>
#include <kernelmill/schedule/resources.hpp>

#include <algorithm>

namespace kernelmill::detail {

inline int registers_beside_sums(kernel_graph const& data) {
    int const waves = data.tiling.wave_count();
    int const all = data.tensor_copies_fill_all_rings()
                        ? registers_with_loan(*data.gpu, waves)
                        : registers_for_a_lane(*data.gpu, waves + data.gpu->producer_waves);
    int promoted = 0;
    for (op_id const which : data.flatten(data.bodies[data.root])) {
        if (auto const* product = data.get_if<op::start_multiply>(which)) {
            promoted = std::max(promoted, promoted_registers(instruction_of(data, *product), data.tiling));
        }
    }
    return all - data.accumulator_registers() - promoted - working_registers;
}

KERNELMILL_INLINE void load_early::apply(kernel_graph& data) {
    auto const is_simple = [&](op_id which) {
        return !data.body_of(which) || only_multiplies(data, data.body_of(which)) ||
               data.get_if<op::fill>(which) != nullptr;
    };
    // With no sums to load under, it would only take registers from other workgroups.
    if (data.rings.empty() || !ranges::all_of(data.bodies[data.root], is_simple)) {
        return;
    }
    dimension_set const both = only(data.tiling.along_m) | only(data.tiling.along_n);
    int spare = registers_beside_sums(data);
    op_list early;
    op_list rest;
    for (op_id const which : data.bodies[data.root]) {
        auto const* load = data.get_if<op::load>(which);
        if (load == nullptr || !load->picks.empty() || data.at<coord::tensor>(load->tensor).aliases.ordered ||
            (data.at<coord::tile>(load->tile).dimensions & both) == both) {
            rest.push_back(which);
            continue;
        }
        auto const& tile = data.at<coord::tile>(load->tile);
        auto const& tensor = data.at<coord::tensor>(load->tensor);
        int const run =
            tensor.lies.aligned ? run_along(tile.layout.values, tensor.inner(), widest_access_bytes).length : 1;
        auto const registers =
            static_cast<int>(count_of(tile.layout.values) / run * ceil_divide(run * bytes_of(tile.type), 4));
        (registers <= spare ? early : rest).push_back(which);
        spare -= registers <= spare ? registers : 0;
    }
    append(early, rest);
    data.bodies[data.root] = early;
}

} // namespace kernelmill::detail
