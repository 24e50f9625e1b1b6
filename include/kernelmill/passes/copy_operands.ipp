#include <kernelmill/passes/copy_operands.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE void copy_operands::run(kernel_graph& data) {
    int copy_bits = 0;
    for (op_id const which : data.flatten(data.bodies[data.root])) {
        auto const* found = data.get_if<op::fill>(which);
        if (found == nullptr || data.at<coord::ring>(found->ring).path == data_path::registers) {
            continue;
        }
        op::fill const fill = *found;
        // It is: acquire, load, LDS store, commit. A copy commits its slot itself.
        op_list const steps = data.bodies[fill.body];
        op::copy const copy{data.get_if<op::load>(steps[1])->tensor, fill.ring};
        auto& ring = data.at<coord::ring>(fill.ring);
        bool const by_mover = ring.path == data_path::mover;
        ring.filling_waves = by_mover ? 0 : ring.filling_waves;
        ring.first_copy_bit = std::exchange(copy_bits, copy_bits + ring.slots);
        data.bodies[fill.body] = {steps[0],
                                  by_mover ? data.add(op::mover_copy{copy}) : data.add(op::direct_copy{copy})};
    }
}

} // namespace kernelmill::detail
