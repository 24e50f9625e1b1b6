#include <kernelmill/graph/matrix_layouts.hpp>
#include <kernelmill/passes/load_early.hpp>

#include <algorithm>

namespace kernelmill::detail {

inline int registers_beside_sums(kernel_graph const& data) {
    int const waves = data.cut.wave_count();
    int const all = data.mover_fills_all_rings() ? registers_with_loan(*data.gpu, waves)
                                                 : registers_for_a_lane(*data.gpu, waves + data.gpu->producer_waves);
    int promoted = 0;
    for (op_id const which : data.flatten(data.bodies[data.root])) {
        if (auto const* product = data.get_if<op::start_multiply>(which)) {
            promoted = std::max(promoted, promoted_registers(instruction_of(data, *product), data.cut));
        }
    }
    return all - data.sum_registers() - promoted - working_registers;
}

KERNELMILL_INLINE void load_early::run(kernel_graph& data) {
    if (data.source->program) {
        return;
    }
    dimension_set const both = only(data.cut.along_m) | only(data.cut.along_n);
    int spare = registers_beside_sums(data);
    op_list early;
    op_list rest;
    for (op_id const which : data.bodies[data.root]) {
        auto const* load = data.get_if<op::load>(which);
        if (load == nullptr || !load->picks.empty() || (data.at<coord::tile>(load->tile).dimensions & both) == both) {
            rest.push_back(which);
            continue;
        }
        auto const& tile = data.at<coord::tile>(load->tile);
        auto const& tensor = data.at<coord::tensor>(load->tensor);
        int const run =
            tensor.lies.wide ? run_along(tile.layout.values, tensor.inner(), widest_access_bytes).length : 1;
        auto const registers =
            static_cast<int>(count_of(tile.layout.values) / run * ceil_divide(run * bytes_of(tile.type), 4));
        (registers <= spare ? early : rest).push_back(which);
        spare -= registers <= spare ? registers : 0;
    }
    append(early, rest);
    data.bodies[data.root] = early;
}

} // namespace kernelmill::detail
