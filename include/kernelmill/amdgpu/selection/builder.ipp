#include <kernelmill/amdgpu/selection/builder.hpp>
#include <kernelmill/support/ranges.hpp>

#include <utility>

namespace kernelmill::detail::amdgpu {

KERNELMILL_INLINE builder::builder(generation isa) { code_.isa = &describe(isa); }

KERNELMILL_INLINE void builder::start_operation(std::string_view name) { code_.operations.push_back(name); }

KERNELMILL_INLINE std::size_t builder::add_block(block_setting setting) {
    code_.blocks.push_back({.in_order = setting.in_order});
    settings_.push_back(setting);
    return code_.blocks.size() - 1;
}

KERNELMILL_INLINE void builder::branch(opcode const& op, std::size_t target) {
    append(op, {});
    code_.blocks[current_].target = static_cast<int>(target);
}

KERNELMILL_INLINE operand builder::fresh(storage file, int count, bool rewritten) {
    operand const cells = code_.add_group(file, count, rewritten);
    for (std::uint32_t cell = cells.index; cell < cells.end(); ++cell) {
        new_names_.push_back(cell);
        made_in_.push_back(setting().divergence);
    }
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

/// What is reused from further back would hold its register for long.
KERNELMILL_INLINE std::optional<instruction> builder::find_recent(auto const& is_wanted) const {
    std::ptrdiff_t const farthest = 64;
    std::span<instruction const> const all = code_.blocks[current_].instructions;
    auto const end = all.rbegin() + std::min(farthest, std::ssize(all));
    auto const found = std::find_if(all.rbegin(), end, is_wanted);
    auto const changes_a_source = [&](instruction const& later) {
        return ranges::any_of(found->sources, [&](operand source) { return later.result.overlaps(source); });
    };
    bool const lasts = found != end && !found->partial && !is_rewritten(found->result) &&
                       std::none_of(all.rbegin(), found, changes_a_source);
    return lasts ? std::optional{*found} : std::nullopt;
}

KERNELMILL_INLINE std::optional<instruction> builder::maker_of(operand word) const {
    return word.is_register() ? find_recent([&](instruction const& next) { return next.result == word; })
                              : std::nullopt;
}

KERNELMILL_INLINE operand builder::recent_result(opcode const& op, operand first, operand second) const {
    std::optional<instruction> const found = find_recent([&](instruction const& next) {
        return next.op == &op && next.sources[0] == first && next.sources[1] == second;
    });
    return found ? found->result : operand{};
}

KERNELMILL_INLINE operand builder::constant_in_scalar(operand number) {
    operand const known = recent_result(op::s_mov_b32, number);
    return known.is_allocated() ? known : scalar(op::s_mov_b32, number);
}

KERNELMILL_INLINE instruction& builder::append(opcode const& op, operand result, std::array<operand, 3> sources) {
    auto const given = ranges::count_if(sources, [](operand source) { return static_cast<bool>(source); });
    ensure(has(op) && given == op.sources, "this target has no {} with {} sources", op.names.back(), given);
    auto const operation = static_cast<std::uint32_t>(code_.operations.size() - 1);
    std::uint32_t const divergence = setting().divergence;
    bool const partial = result.is_per_lane() && divergence != 0 && made_in_[result.index] != divergence;
    return code_.blocks[current_].instructions.emplace_back(instruction{.op = &op,
                                                                        .result = result,
                                                                        .sources = {sources[0], sources[1], sources[2]},
                                                                        .operation = operation,
                                                                        .partial = partial});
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

// The 64-bit encodings take no literal, and read one SGPR or pair of them. A mask goes first, and then a pair.
KERNELMILL_INLINE void builder::limit_constant_bus(std::array<operand, 3>& sources, operand mask) {
    operand on_bus = mask;
    for (operand const source : sources) {
        if (!mask && source.in == storage::scalar && source.count > on_bus.count) {
            on_bus = source;
        }
    }
    for (operand& source : sources) {
        if (is_literal(source) && !on_bus) {
            source = on_bus = constant_in_scalar(source);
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
        limit_constant_bus(sources, &op == &op::v_cndmask_b32 ? sources[2] : operand{});
    }
    append(op, result, sources);
    return result;
}

KERNELMILL_INLINE operand builder::vector(opcode const& op, operand first, operand second, operand third) {
    return vector_into(fresh(storage::vector), op, {first, second, third});
}

KERNELMILL_INLINE void builder::test_live_lanes(operand mask) { append(op::mask_and, fresh_mask(), {mask, exec}); }

KERNELMILL_INLINE void builder::copy(operand to, operand from) {
    if (to.in == storage::scalar && from.is_per_lane()) {
        append(op::v_readfirstlane_b32, to, {in_vector(from)});
    } else if (to.in == storage::scalar) {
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
        held = fresh(storage::vector, word.count);
        for (int at = 0; at < word.count; ++at) {
            copy(held.part(at), word.part(at));
        }
    }
    return held;
}

KERNELMILL_INLINE operand builder::in_scalar(operand word) {
    if (!word.is_per_lane()) {
        return word;
    }
    operand const held = fresh(storage::scalar);
    copy(held, word);
    return held;
}

KERNELMILL_INLINE operand builder::frozen(operand word) {
    if (!is_rewritten(word)) {
        return word;
    }
    operand const held = fresh(word.is_per_lane() ? storage::vector : storage::scalar);
    copy(held, word);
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
    return tuple.end() <= group.end() && is_aligned(tuple) ? tuple : operand{};
}

/// Whether the word is a whole group, which may move into a tuple.
KERNELMILL_INLINE bool builder::can_rename(storage file, operand word) const {
    if (word.in != file) {
        return false;
    }
    register_group const& group = code_.groups[code_.group_of[renamed(word).index]];
    return group.cells.count == 1 && group.fixed < 0;
}

KERNELMILL_INLINE operand builder::join(storage file, std::span<operand const> words) {
    // Memory instructions read accumulators as they read VGPRs.
    if (operand const tuple = as_tuple(words); tuple.in == file || (file == storage::vector && tuple.is_per_lane())) {
        return tuple;
    }
    auto const changes = [&](operand word) { return is_rewritten(word); };
    operand const tuple = fresh(file, static_cast<int>(words.size()), ranges::any_of(words, changes));
    for (int at = 0; at < tuple.count; ++at) {
        if (can_rename(file, words[at])) {
            new_names_[renamed(words[at]).index] = tuple.part(at).index;
        } else {
            copy(tuple.part(at), renamed(words[at]));
        }
    }
    return tuple;
}

KERNELMILL_INLINE lean_vector<instruction> builder::take_reads_of(operand group) {
    lean_vector<instruction>& all = code_.blocks[current_].instructions;
    auto const fills = [&](instruction const& next) { return next.result.overlaps(group); };
    auto const can_be_passed = [&](instruction const& next) {
        bool const computes = (next.op->runs_on == unit::scalar || next.op->runs_on == unit::vector) &&
                              next.result.is_allocated() && !is_rewritten(next.result) &&
                              !next.op->has(trait::writes_exec);
        return !next.reads(group) && (computes || next.op == &op::undefined || next.op->reads_lds());
    };
    lean_vector<instruction> taken;
    for (auto at = all.end(); at != all.begin() && can_be_passed(at[-1]);) {
        --at;
        if (at->op == &op::undefined && fills(*at)) {
            std::copy_if(at, all.end(), std::back_inserter(taken), fills);
            all.erase(std::remove_if(at, all.end(), fills), all.end());
            break;
        }
    }
    return taken;
}

KERNELMILL_INLINE void builder::put_back(std::span<instruction const> taken) {
    ranges::copy(taken, std::back_inserter(code_.blocks[current_].instructions));
}

/// No branch leads to such a block, and none ends the one before.
KERNELMILL_INLINE void builder::join_continued_blocks() {
    lean_vector<block> joined;
    lean_vector<int> places(code_.blocks.size());
    for (std::size_t at = 0; at < code_.blocks.size(); ++at) {
        block& next = code_.blocks[at];
        if (settings_[at].continues) {
            lean_vector<instruction>& instructions = joined.back().instructions;
            instructions.insert(instructions.end(), next.instructions.begin(), next.instructions.end());
            joined.back().target = next.target;
        } else {
            joined.push_back(std::move(next));
        }
        places[at] = static_cast<int>(joined.size()) - 1;
    }
    for (block& each : joined) {
        each.target = each.target < 0 ? -1 : places[each.target];
    }
    code_.blocks = std::move(joined);
}

KERNELMILL_INLINE machine_code builder::finish() {
    go_to(code_.blocks.size() - 1);
    append(op::s_endpgm, {});
    join_continued_blocks();
    code_.rename(new_names_);
    return std::move(code_);
}

} // namespace kernelmill::detail::amdgpu
