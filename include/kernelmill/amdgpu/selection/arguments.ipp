#include <kernelmill/amdgpu/scheduling/liveness.hpp>
#include <kernelmill/amdgpu/selection/arguments.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace kernelmill::detail::amdgpu {

inline constexpr std::uint32_t chunk_bytes = 16;
inline constexpr std::uint32_t chunks_in_widest_read = 4;

KERNELMILL_INLINE operand argument_loader::load(builder& out, operand address, int offset, int words) {
    chunk& held = chunks_[std::uint64_t{out.current_block()} << 32U | offset / chunk_bytes];
    unsigned const word = offset % chunk_bytes / 4;
    // An argument is loaded again so that its registers can be free in between, which one merged load would undo.
    if (!held.registers || (held.loaded >> word & 1U) != 0) {
        held = {out.fresh(storage::scalar, chunk_bytes / 4)};
    }
    held.loaded |= 1U << word;
    operand const result = held.registers.part(static_cast<int>(word), words);
    out.append(op::s_load.at(words - 1), result, {address, constant(offset)}).object = kernel_arguments;
    return result;
}

inline bool loads_argument(instruction const& next) {
    return next.op->runs_on == unit::scalar_memory && next.object == kernel_arguments;
}

inline void make_load_of(instruction& load, operand cells, std::uint32_t offset) {
    load.op = &op::s_load.at(std::countr_zero(cells.count));
    load.result = cells;
    load.sources[1] = constant(offset);
}

inline void erase_merged_loads(block& each) {
    erase_if(each.instructions, [](instruction const& next) { return next.op == nullptr; });
}

inline void merge_within_chunks(machine_code& code, std::uint32_t argument_bytes) {
    for (block& each : code.blocks) {
        std::unordered_map<std::uint32_t, instruction*> first_loads;
        for (instruction& next : each.instructions) {
            if (!loads_argument(next)) {
                continue;
            }
            std::uint32_t const group = code.group_of[next.result.index];
            std::uint32_t const start = next.sources[1].index / chunk_bytes * chunk_bytes;
            auto const [first, is_first] = first_loads.emplace(group, &next);
            if (!is_first && start + chunk_bytes <= argument_bytes) {
                make_load_of(*first->second, code.groups[group].cells, start);
                next.op = nullptr;
            }
        }
        erase_merged_loads(each);
    }
}

/// Joins the first loads of neighbouring chunks in one block. `new_names` is by cell, and `room` in SGPRs.
inline void merge_chunks(machine_code& code, block& each, std::uint32_t argument_bytes,
                         lean_vector<std::uint32_t>& new_names, int& room) {
    lean_vector<instruction*> loads(argument_bytes / chunk_bytes);
    for (instruction& next : each.instructions) {
        std::size_t const place = next.sources[1].index / chunk_bytes;
        if (loads_argument(next) && place < loads.size() && loads[place] == nullptr) {
            loads[place] = &next;
        }
    }
    for (auto first = loads.begin(); first != loads.end();) {
        auto const run = static_cast<std::uint32_t>(std::find(first, loads.end(), nullptr) - first);
        std::uint32_t const count = std::bit_floor(std::clamp(run, 1U, chunks_in_widest_read));
        std::span const joined{first, count};
        auto const offset = static_cast<std::uint32_t>(first - loads.begin()) * chunk_bytes;
        first += count;
        auto const words = static_cast<int>(count * chunk_bytes / 4);
        if (count == 1 || words > room) {
            continue;
        }
        room -= words;
        operand const cells = code.add_group(storage::scalar, words);
        for (std::uint32_t word = 0; word < cells.count; ++word) {
            new_names[code.groups[code.group_of[joined[word / 4]->result.index]].cells.index + word % 4] =
                cells.index + word;
        }
        ranges::for_each(joined, [](instruction* load) { load->op = nullptr; });
        make_load_of(**std::ranges::min_element(joined), cells, offset);
    }
    erase_merged_loads(each);
}

inline machine_code with_arguments_read_once(machine_code code, std::uint32_t argument_bytes) {
    constexpr std::uint32_t widest = chunks_in_widest_read * chunk_bytes / 4;
    lean_vector<std::uint32_t> new_names(code.cell_count());
    std::iota(new_names.begin(), new_names.end(), 0);
    lean_vector<operand> groups((argument_bytes / 4 + widest - 1) / widest);
    for (auto& group : groups) {
        group = code.add_group(storage::scalar, widest);
    }
    instruction read;
    for (block& each : code.blocks) {
        for (instruction& next : each.instructions) {
            if (loads_argument(next)) {
                std::uint32_t const word = next.sources[1].index / 4;
                std::iota(&new_names[next.result.index], &new_names[next.result.index] + next.result.count,
                          groups[word / widest].index + word % widest);
                read = std::exchange(next, {});
            }
        }
        erase_merged_loads(each);
    }
    lean_vector<instruction> reads;
    for (std::uint32_t word = 0; word < argument_bytes / 4 && read.op != nullptr; word += read.result.count) {
        auto const count = static_cast<int>(std::bit_floor(std::min(widest, argument_bytes / 4 - word)));
        make_load_of(read, groups[word / widest].part(static_cast<int>(word % widest), count), 4 * word);
        reads.push_back(read);
    }
    code.blocks[0].instructions.insert(code.blocks[0].instructions.begin(), reads.begin(), reads.end());
    code.rename(new_names);
    return code;
}

KERNELMILL_INLINE void merge_argument_loads(machine_code& code, int argument_bytes) {
    // What is left over serves the scheduler, and the gaps that wide groups leave.
    constexpr int most_in_use = addressable_registers[storage::scalar] - 20;
    auto const scalars_in = [](machine_code& some) {
        return peak_pressure(some, remove_dead_code(some))[storage::scalar];
    };
    if (argument_bytes / 4 < most_in_use) {
        if (machine_code once = with_arguments_read_once(code, argument_bytes); scalars_in(once) <= most_in_use) {
            code = std::move(once);
            return;
        }
    }
    merge_within_chunks(code, argument_bytes);
    int room = most_in_use - 12 - scalars_in(code);
    lean_vector<std::uint32_t> new_names(code.cell_count());
    std::iota(new_names.begin(), new_names.end(), 0);
    for (block& each : code.blocks) {
        merge_chunks(code, each, argument_bytes, new_names, room);
    }
    code.rename(new_names);
}

} // namespace kernelmill::detail::amdgpu
