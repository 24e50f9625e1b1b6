#include <kernelmill/passes/assign_producers.hpp>

namespace kernelmill::detail {

/// Takes the independent fills out of `body`, and returns them in copies of the operations that held them.
inline op_list take_independent_fills(kernel_graph& data, body_id body) {
    op_list taken;
    op_list left;
    for (op_id const which : op_list(data.bodies[body])) {
        if (auto const* fill = data.get_if<op::fill>(which); fill != nullptr && fill->independent) {
            taken.push_back(which);
            continue;
        }
        left.push_back(which);
        if (op_list nested = data.body_of(which) ? take_independent_fills(data, data.body_of(which)) : op_list{};
            !nested.empty()) {
            taken.push_back(data.clone({which}).front());
            data.bodies[data.body_of(taken.back())] = std::move(nested);
        }
    }
    data.bodies[body] = left;
    return taken;
}

/// Waves that only start the mover need few registers. They give up the rest.
inline void lend_registers(kernel_graph const& data, op::wave_region& producers, op::wave_region& consumers) {
    int const share = registers_for_a_lane(*data.gpu, data.waves);
    int const with_loan = registers_with_loan(*data.gpu, consumers.waves);
    if (with_loan > share && data.mover_fills_all_rings()) {
        producers.registers = producer_registers;
        consumers.registers = with_loan;
    }
}

KERNELMILL_INLINE void assign_producers::run(kernel_graph& data) {
    if (data.rings.empty()) {
        return;
    }
    op_list const fills = take_independent_fills(data, data.root);
    op::wave_region consumers{0, data.cut.wave_count(), data.root};
    op::wave_region producers{consumers.waves, data.gpu->producer_waves, data.add_body(fills)};
    data.waves = consumers.waves + producers.waves;
    lend_registers(data, producers, consumers);
    data.root = data.add_body({data.add(op::open_rings{}), data.add(producers), data.add(consumers)});
}

} // namespace kernelmill::detail
