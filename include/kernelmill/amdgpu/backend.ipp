#include <kernelmill/amdgpu/allocation_check.hpp>
#include <kernelmill/amdgpu/allocator.hpp>
#include <kernelmill/amdgpu/backend.hpp>
#include <kernelmill/amdgpu/fit.hpp>
#include <kernelmill/amdgpu/hazards.hpp>
#include <kernelmill/amdgpu/printer.hpp>
#include <kernelmill/amdgpu/waits.hpp>

namespace kernelmill::detail::amdgpu {

KERNELMILL_INLINE backend::backend(target_info const& target)
    : target_(target), out_(target.which == kernelmill::target::gfx950 ? generation::cdna4 : generation::cdna3),
      inputs_{out_.delivered_in(storage::scalar, arguments_sgpr, 2),
              out_.delivered_in(storage::scalar, workgroup_sgpr, 1),
              out_.delivered_in(storage::vector, work_item_vgpr, 1)} {}

KERNELMILL_INLINE builder& backend::at_depth(int depth) {
    out_.go_to(depth < std::ssize(loops_) ? loops_[depth].before : last_block_);
    return out_;
}

KERNELMILL_INLINE builder& backend::innermost() { return at_depth(static_cast<int>(loops_.size())); }

KERNELMILL_INLINE value backend::hold(element const& contents, int bytes) {
    return {holders_.add(contents), contents.type, contents.upper_half ? 2 : 0, bytes};
}

KERNELMILL_INLINE operand backend::registers_of(value held) const {
    operand const group = holders_[held.holder].low;
    operand const run = group.part(held.offset / 4, (held.bytes + 3) / 4);
    ensure(run.end() <= group.end(), "{} bytes at {} are not within {} registers", held.bytes, held.offset,
           group.count);
    return run;
}

KERNELMILL_INLINE element backend::element_of(value held) const {
    element found = holders_[held.holder];
    if (found.low.count > 1 && found.type != value_type::boolean) {
        found.high = found.type == value_type::u64 ? found.low.part(held.offset / 4 + 1) : operand{};
        found.low = found.low.part(held.offset / 4);
    }
    found.upper_half = held.offset % 4 != 0;
    return found;
}

KERNELMILL_INLINE void backend::start_operation(std::string_view name) { out_.start_operation(name); }

KERNELMILL_INLINE value backend::compute(expr_node const& node, std::span<value const> operands, int depth) {
    bounded_vector<element, 3> elements;
    for (value const each : operands) {
        elements.push_back(element_of(each));
    }
    return hold(emit_expression(at_depth(depth), inputs_, node, {elements.begin(), elements.size()}),
                bytes_of(node.type));
}

KERNELMILL_INLINE value backend::load_argument(int /*index*/, int offset, value_type type, int depth) {
    builder& out = at_depth(depth);
    argument_chunk& chunk = argument_chunks_[std::uint64_t{out.current_block()} << 32U | offset / argument_chunk_bytes];
    int const word = offset % argument_chunk_bytes / 4;
    // An argument is loaded again so that its registers can be free in between, which one merged load would undo.
    if (!chunk.registers || (chunk.loaded >> word & 1U) != 0) {
        chunk = {out.fresh(storage::scalar, argument_chunk_bytes / 4)};
    }
    chunk.loaded |= 1U << word;
    operand const words = chunk.registers.part(word, type == value_type::u64 ? 2 : 1);
    out.append(op::s_load.at(words.count - 1), words, {inputs_.arguments, constant(offset)});
    return hold({type, words}, bytes_of(type));
}

KERNELMILL_INLINE value backend::allocate(value_type type, int bytes, bool accumulator) {
    return hold({type, out_.fresh(accumulator ? storage::accumulator : storage::vector, (bytes + 3) / 4, true)}, bytes);
}

KERNELMILL_INLINE void backend::move(value to, value from) { emit_move(innermost(), element_of(to), element_of(from)); }

KERNELMILL_INLINE value backend::gather(std::span<value const> elements) {
    std::vector<element> found;
    found.reserve(elements.size());
    for (value const each : elements) {
        found.push_back(element_of(each));
    }
    element gathered{elements[0].type, emit_gather(innermost(), found)};
    gathered.upper_half = found.size() == 1 && found[0].upper_half;
    return hold(gathered, static_cast<int>(found.size()) * bytes_of(gathered.type));
}

KERNELMILL_INLINE value backend::open_window(value address, bool near) {
    return hold({value_type::u64, emit_window(innermost(), element_of(address), near)}, 8);
}

KERNELMILL_INLINE void backend::advance_window(value window, value bytes) {
    emit_advance(innermost(), holders_[window.holder].low, element_of(bytes));
}

KERNELMILL_INLINE placed_access backend::place(memory_access const& access, value data) const {
    auto const whole = [&](value held) { return held ? holders_[held.holder].low : operand{}; };
    return {access.region,       whole(access.window), element_of(access.offset), access.constant,
            whole(access.guard), data.bytes,           data.offset % 4 != 0};
}

KERNELMILL_INLINE void backend::load(value to, memory_access const& from) {
    emit_load(innermost(), registers_of(to), place(from, to));
}

KERNELMILL_INLINE void backend::store(value from, memory_access const& to) {
    emit_store(innermost(), registers_of(from), place(to, from));
}

KERNELMILL_INLINE void backend::barrier() { innermost().append(op::s_barrier, {}); }

KERNELMILL_INLINE value backend::begin_loop(value first, value end, int step) {
    open_loop const loop{last_block_, out_.fresh(storage::scalar, 1, true), element_of(first).low, element_of(end).low,
                         step};
    loops_.push_back(loop);
    last_block_ = out_.add_block();
    return hold({value_type::u32, loop.counter}, 4);
}

// The way in is written only now, since hoisted instructions have been arriving ahead of it.
KERNELMILL_INLINE void backend::end_loop() {
    open_loop const loop = loops_.back();
    innermost().scalar_into(loop.counter, op::s_add_u32, loop.counter, constant(loop.step));
    out_.scalar_into({}, op::s_cmp_lt_u32, loop.counter, loop.end);
    out_.branch(op::s_cbranch_scc1, loop.before + 1);
    loops_.pop_back();
    last_block_ = out_.add_block();

    out_.go_to(loop.before);
    out_.copy(loop.counter, loop.first);
    if (loop.first.is_register() || loop.end.is_register() || loop.first.index >= loop.end.index) {
        out_.scalar_into({}, op::s_cmp_lt_u32, loop.first, loop.end);
        out_.branch(op::s_cbranch_scc0, last_block_);
    }
}

KERNELMILL_INLINE kernel_text backend::finish(kernel_frame const& frame, scheduling_policy policy, std::uint32_t seed) {
    ensure(loops_.empty(), "{} loops are still open", loops_.size());
    machine_code code = out_.finish();
    merge_argument_loads(code, argument_bytes(frame));
    allocation const chosen = schedule_and_allocate(code, target_, {frame.work_items, frame.lds_bytes}, policy, seed);
    check_allocation(code, chosen);
    apply_allocation(code, chosen);
    // The LDS accesses of one wave keep their order.
    for (block& each : code.blocks) {
        std::erase_if(each.instructions, [&](instruction const& next) {
            return next.op == &op::s_barrier && frame.work_items == target_.wave_size;
        });
    }
    insert_waits(code);
    insert_wait_states(code);
    return print_kernel(code, chosen.used, frame, target_.name);
}

} // namespace kernelmill::detail::amdgpu
