#include <kernelmill/amdgpu/liveness.hpp>

#include <algorithm>
#include <functional>
#include <utility>

namespace kernelmill::detail::amdgpu {

/// Steps `live` back over `next`, unless nothing needs that instruction.
inline bool step_back_if_needed(instruction const& next, cell_set& live) {
    bool needed = next.op->runs_on == unit::control || next.op->has(trait::stores);
    next.for_each_cell_written([&](std::uint32_t cell) { needed = needed || live[cell] != 0; });
    if (needed) {
        next.for_each_cell_written([&](std::uint32_t cell) { live[cell] = 0; });
        next.for_each_cell_read([&](std::uint32_t cell) { live[cell] = 1; });
    }
    return needed;
}

inline liveness find_liveness(machine_code const& code) {
    std::vector<cell_set> const nothing(code.blocks.size(), cell_set(code.cell_count()));
    liveness live{nothing, nothing};
    std::vector<bool> visited(code.blocks.size());
    for (bool changed = true; changed;) {
        changed = false;
        for (std::size_t at = code.blocks.size(); at-- > 0;) {
            cell_set cells = live.on_exit[at];
            for (std::size_t const next : code.successors(at)) {
                std::ranges::transform(cells, live.on_entry[next], cells.begin(), std::bit_or<std::uint8_t>{});
            }
            if (visited[at] && cells == live.on_exit[at]) {
                continue;
            }
            visited[at] = changed = true;
            live.on_exit[at] = cells;
            auto const& instructions = code.blocks[at].instructions;
            std::for_each(instructions.rbegin(), instructions.rend(),
                          [&](instruction const& next) { step_back_if_needed(next, cells); });
            live.on_entry[at] = std::move(cells);
        }
    }
    return live;
}

KERNELMILL_INLINE liveness remove_dead_code(machine_code& code) {
    liveness live = find_liveness(code);
    for (std::size_t at = 0; at < code.blocks.size(); ++at) {
        cell_set cells = live.on_exit[at];
        auto& instructions = code.blocks[at].instructions;
        std::for_each(instructions.rbegin(), instructions.rend(),
                      [&](instruction& next) { next.op = step_back_if_needed(next, cells) ? next.op : nullptr; });
        std::erase_if(instructions, [](instruction const& next) { return next.op == nullptr; });
    }
    return live;
}

KERNELMILL_INLINE register_counts count_by_file(machine_code const& code, cell_set const& cells) {
    register_counts total;
    for (std::uint32_t cell = exec.end(); cell < cells.size(); ++cell) {
        if (cells[cell] != 0) {
            ++total[code.file_of(cell)];
        }
    }
    return total;
}

KERNELMILL_INLINE register_counts peak_pressure(machine_code const& code, liveness const& live) {
    register_counts peak;
    for (std::size_t at = 0; at < code.blocks.size(); ++at) {
        cell_set cells = live.on_exit[at];
        register_counts now = count_by_file(code, cells);
        auto const mark = [&](operand run, std::uint8_t is_live) {
            for (std::uint32_t cell = run.index; cell < run.end() && run.is_allocated(); ++cell) {
                now[run.in] += is_live - std::exchange(cells[cell], is_live);
                peak[run.in] = std::max(peak[run.in], now[run.in]);
            }
        };
        auto const& instructions = code.blocks[at].instructions;
        std::for_each(instructions.rbegin(), instructions.rend(), [&](instruction const& next) {
            mark(next.result, 1);
            mark(next.result, 0);
            next.for_each_read([&](operand run) { mark(run, 1); });
        });
    }
    return peak;
}

} // namespace kernelmill::detail::amdgpu
