#include <kernelmill/emit/control.hpp>
#include <kernelmill/emit/messages.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE bool control_emitter::lanes_differ(coordinate_id condition) const {
    return !out_.data.at<coord::tile>(condition).is_uniform();
}

KERNELMILL_INLINE value control_emitter::is_equal(coordinate_id condition, int index, std::uint32_t verdict) {
    out_.expressions.forget_elements();
    out_.expressions.bind_element(condition, out_.element_of(condition, index));
    return out_.expressions.compute(out_.data.value_of(condition).apply(ex::equal{}, verdict));
}

/// While `emit` runs, just one value of the condition is chosen.
KERNELMILL_INLINE void control_emitter::for_each_value(coordinate_id condition, callback emit) {
    for (int const index : out_.chosen_values(condition)) {
        out_.choices.emplace_back(condition, index);
        emit();
        out_.choices.pop_back();
    }
}

KERNELMILL_INLINE void control_emitter::operator()(op::let const& binding, callback body) {
    out_.bind_single_elements(binding.value);
    value const held = machine_.freeze_uniform(out_.expressions.compute(binding.value));
    machine_.begin_block(false);
    out_.expressions.open_block();
    out_.expressions.bind_counter(binding.index, held);
    body();
    machine_.end_block();
    out_.expressions.close_block();
}

KERNELMILL_INLINE void control_emitter::operator()(op::carry_count const& carried, callback body) {
    kernel_graph& data = out_.data;
    (*this)(op::let{carried.index, data.value_of(carried.count)}, [&] {
        formula const later = (data.value_of(carried.index) + data.of(carried.value) % carried.period) % carried.period;
        machine_.move(out_.element_of(carried.count, 0), out_.expressions.compute(later));
        body();
    });
}

KERNELMILL_INLINE void control_emitter::operator()(op::conditional const& branch, callback body) {
    for_each_value(branch.condition, [&] {
        machine_.start_operation(op::conditional::name);
        machine_.begin_branch(is_equal(branch.condition, out_.choices.back().second, branch.when),
                              lanes_differ(branch.condition));
        out_.expressions.open_block();
        body();
        machine_.start_operation(op::conditional::name);
        machine_.end_branch();
        out_.expressions.close_block();
    });
}

KERNELMILL_INLINE void control_emitter::operator()(op::repeat const& loop, callback body) {
    for_each_value(loop.condition, [&] {
        machine_.start_operation(op::repeat::name);
        machine_.begin_repeat(lanes_differ(loop.condition));
        out_.expressions.open_block();
        body();
        machine_.start_operation(op::repeat::name);
        machine_.end_repeat(again_);
        out_.expressions.close_block();
    });
}

KERNELMILL_INLINE void control_emitter::operator()(op::block const& /*region*/, callback body) {
    machine_.begin_block(true);
    out_.expressions.open_block();
    body();
    machine_.end_block();
    out_.expressions.close_block();
}

KERNELMILL_INLINE void control_emitter::operator()(op::repeat_if const& test) {
    again_ = is_equal(test.condition, out_.choices.back().second, op::conditional::holds);
}

KERNELMILL_INLINE void control_emitter::in_lanes_where(value condition, bool lanes_differ, callback emit) {
    machine_.begin_branch(condition, lanes_differ);
    out_.expressions.open_block();
    emit();
    machine_.end_branch();
    out_.expressions.close_block();
}

KERNELMILL_INLINE void control_emitter::operator()(op::check const& test) {
    for (int const index : out_.chosen_values(test.condition)) {
        value const failed = is_equal(test.condition, index, op::conditional::fails);
        in_lanes_where(failed, lanes_differ(test.condition), [&] {
            write_message(out_, machine_, failed_checks, test.site, test.places, index, {});
            machine_.wait_for_all();
        });
        machine_.check(failed, test.title);
    }
}

KERNELMILL_INLINE void control_emitter::operator()(op::print const& shown) {
    for (int const index : out_.chosen_values(shown.tile)) {
        value const element = out_.element_of(shown.tile, index);
        auto const write = [&] {
            write_message(out_, machine_, printed_values, shown.site, shown.places, index, element);
        };
        machine_.start_operation(op::print::name);
        out_.expressions.next_access();
        expr const tells = tells_of(out_.data, shown.site, shown.places, index);
        tells ? in_lanes_where(out_.expressions.compute(tells), true, write) : write();
    }
}

} // namespace kernelmill::detail
