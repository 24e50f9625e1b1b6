#include <kernelmill/amdgpu/builder.hpp>

#include <algorithm>
#include <utility>

namespace kernelmill::detail::amdgpu {

KERNELMILL_INLINE builder::builder(generation isa) { code_.isa = isa; }

KERNELMILL_INLINE void builder::start_operation(std::string_view name) { code_.operations.push_back(name); }

KERNELMILL_INLINE std::size_t builder::add_block() {
    code_.blocks.emplace_back();
    return code_.blocks.size() - 1;
}

KERNELMILL_INLINE void builder::branch(opcode const& op, std::size_t target) {
    append(op, {});
    code_.blocks[current_].target = static_cast<int>(target);
}

KERNELMILL_INLINE operand builder::fresh(storage file, int count, bool rewritten) {
    operand const cells{file, static_cast<std::uint16_t>(count), static_cast<std::uint32_t>(code_.cell_count())};
    for (std::uint32_t cell = cells.index; cell < cells.end(); ++cell) {
        code_.group_of.push_back(static_cast<std::uint32_t>(code_.groups.size()));
        new_names_.push_back(cell);
    }
    code_.groups.push_back({.cells = cells, .rewritten = rewritten});
    return cells;
}

KERNELMILL_INLINE operand builder::delivered_in(storage file, int first_register, int count) {
    operand const cells = fresh(file, count);
    code_.groups.back().fixed = first_register;
    return cells;
}

KERNELMILL_INLINE bool builder::is_rewritten(operand run) const {
    return run.is_register() && code_.groups[code_.group_of[run.index]].rewritten;
}

KERNELMILL_INLINE instruction& builder::append(opcode const& op, operand result, std::array<operand, 3> sources) {
    auto const given = std::ranges::count_if(sources, [](operand source) { return static_cast<bool>(source); });
    ensure(has(op) && given == op.sources, "this target has no {} with {} sources", op.names.back(), given);
    auto const operation = static_cast<std::uint32_t>(code_.operations.size() - 1);
    return code_.blocks[current_].instructions.emplace_back(instruction{&op, result, sources, 0, operation});
}

KERNELMILL_INLINE operand builder::scalar_into(operand result, opcode const& op, operand first, operand second) {
    ensure(!first.is_per_lane() && !second.is_per_lane(), "{} needs uniform operands", op.names.back());
    if (is_literal(first) && is_literal(second) && first != second) {
        first = scalar(op::s_mov_b32, first);
    }
    append(op, result, {first, second});
    return result;
}

KERNELMILL_INLINE operand builder::scalar(opcode const& op, operand first, operand second) {
    return scalar_into(fresh(storage::scalar), op, first, second);
}

// The 64-bit encodings take no literal, and read one SGPR or pair of them. A pair goes first, as it may be a mask.
KERNELMILL_INLINE void builder::limit_constant_bus(std::array<operand, 3>& sources) {
    operand on_bus;
    for (operand const source : sources) {
        if (source.in == storage::scalar && source.count > on_bus.count) {
            on_bus = source;
        }
    }
    for (operand& source : sources) {
        if (is_literal(source) && !on_bus) {
            source = on_bus = scalar(op::s_mov_b32, source);
        } else if (source.in == storage::scalar && source != on_bus && source.count == 2) {
            source = join(storage::vector, std::array{source.part(0), source.part(1)});
        } else if (is_literal(source) || (source.in == storage::scalar && source != on_bus)) {
            source = in_vector(source);
        }
    }
}

KERNELMILL_INLINE operand builder::vector_into(operand result, opcode const& op, std::array<operand, 3> sources) {
    for (operand& source : sources) {
        source = source.in == storage::accumulator ? in_vector(source) : source;
    }
    if (op.has(trait::commutes) && sources[1].in != storage::vector) {
        std::swap(sources[0], sources[1]);
    }
    if (!op.has(trait::short_form) || (sources[1] && sources[1].in != storage::vector)) {
        limit_constant_bus(sources);
    }
    append(op, result, sources);
    return result;
}

KERNELMILL_INLINE operand builder::vector(opcode const& op, operand first, operand second, operand third) {
    return vector_into(fresh(storage::vector), op, {first, second, third});
}

KERNELMILL_INLINE void builder::copy(operand to, operand from) {
    if (to.in == storage::scalar) {
        scalar_into(to, op::s_mov_b32, from);
    } else if (to.in == storage::accumulator) {
        bool const direct = from.in == storage::constant && !is_literal(from);
        append(op::v_accvgpr_write_b32, to, {direct ? from : in_vector(from)});
    } else {
        append(from.in == storage::accumulator ? op::v_accvgpr_read_b32 : op::v_mov_b32, to, {from});
    }
}

KERNELMILL_INLINE operand builder::in_vector(operand word) {
    if (word.in == storage::vector) {
        return word;
    }
    std::uint64_t const key = (current_ * 2 + (word.in == storage::constant ? 1 : 0)) << 32U | word.index;
    operand unshared;
    operand& held = word.is_per_lane() || is_rewritten(word) ? unshared : broadcasts_[key];
    if (!held) {
        held = fresh(storage::vector);
        copy(held, word);
    }
    return held;
}

KERNELMILL_INLINE operand builder::renamed(operand run) const {
    return run.is_register() ? operand{run.in, run.count, new_names_[run.index]} : run;
}

KERNELMILL_INLINE operand builder::as_tuple(std::span<operand const> words) const {
    operand const tuple = renamed(words[0]).part(0, static_cast<int>(words.size()));
    if (!tuple.is_register()) {
        return {};
    }
    for (std::size_t at = 0; at < words.size(); ++at) {
        if (renamed(words[at]) != tuple.part(static_cast<int>(at))) {
            return {};
        }
    }
    operand const group = code_.groups[code_.group_of[tuple.index]].cells;
    return tuple.end() <= group.end() && (tuple.index - group.index) % alignment_of(tuple) == 0 ? tuple : operand{};
}

KERNELMILL_INLINE operand builder::join(storage file, std::span<operand const> words) {
    // Memory instructions read accumulators as they read VGPRs.
    if (operand const tuple = as_tuple(words); tuple.in == file || (file == storage::vector && tuple.is_per_lane())) {
        return tuple;
    }
    auto const changes = [&](operand word) { return is_rewritten(word); };
    operand const tuple = fresh(file, static_cast<int>(words.size()), std::ranges::any_of(words, changes));
    for (int at = 0; at < tuple.count; ++at) {
        operand const word = renamed(words[at]);
        register_group const* const group = word.in == file ? &code_.groups[code_.group_of[word.index]] : nullptr;
        if (group != nullptr && group->cells.count == 1 && group->fixed < 0) {
            new_names_[word.index] = tuple.part(at).index;
        } else {
            copy(tuple.part(at), word);
        }
    }
    return tuple;
}

KERNELMILL_INLINE machine_code builder::finish() {
    go_to(code_.blocks.size() - 1);
    append(op::s_endpgm, {});
    for (block& each : code_.blocks) {
        for (instruction& next : each.instructions) {
            next.result = renamed(next.result);
            for (operand& source : next.sources) {
                source = renamed(source);
            }
        }
    }
    return std::move(code_);
}

} // namespace kernelmill::detail::amdgpu
