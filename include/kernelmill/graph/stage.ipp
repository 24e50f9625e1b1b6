#include <kernelmill/graph/stage.hpp>
#include <kernelmill/graph/tracer.hpp>

namespace kernelmill::detail {

inline void check_invariants(kernel_graph const& data, std::uint64_t kinds) {
    std::vector<bool> placed(data.operations.size());
    for (op_id const which : data.flatten(data.bodies[data.root])) {
        operation const& held = data.operations[which];
        ensure((kinds >> held.index() & 1U) != 0, "{} #{} is of a kind that this stage cannot hold", name_of(held),
               which.index);
        ensure(!placed[which.index], "{} #{} stands in two places", name_of(held), which.index);
        placed[which.index] = true;
    }
    std::vector<bool> written(data.coordinates.size());
    tracer const trace(data);
    for (trace_event const& event : trace.events()) {
        bool const in_registers = data.is<coord::tile>(event.of) || data.is<coord::window>(event.of);
        ensure(!in_registers || !event.reads() || written[event.of.index],
               "{} #{} reads coordinate #{}, which holds nothing", name_of(data.operations[event.by]), event.by.index,
               event.of.index);
        written[event.of.index] = data.get_if<op::release>(event.by) == nullptr;
    }
}

KERNELMILL_INLINE void run_checked(std::string_view name, void (*body)(kernel_graph&), kernel_graph& data,
                                   std::uint64_t kinds, pass_observer const& observer) {
    try {
        body(data);
        check_invariants(data, kinds);
    } catch (internal_error const& broken) {
        throw internal_error(fmt::format("{}, in the pass {}", broken.what(), name));
    }
    if (observer) {
        observer(name, data);
    }
}

} // namespace kernelmill::detail
