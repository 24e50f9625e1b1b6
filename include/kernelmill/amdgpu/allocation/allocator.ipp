#include <kernelmill/amdgpu/allocation/allocator.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>
#include <span>
#include <tuple>

namespace kernelmill::detail::amdgpu {

/// Instruction i reads at moment 2i and writes at 2i + 1. Both ends are included.
struct lifetime {
    std::uint32_t cell = 0;
    int first = 0;
    int last = 0;
};

/// In the order of their cells.
inline lean_vector<lifetime> find_lifetimes(machine_code const& code, liveness const& live,
                                            address_lifetime addresses) {
    lean_vector<lifetime> found;
    lean_vector<int> needed_until(code.cell_count(), -1);
    int moment = 0;
    for (block const& each : code.blocks) {
        moment += 2 * static_cast<int>(each.instructions.size()) + 2;
    }
    // What is live on entry to a block is live on exit from the one before, so its lifetime just goes on.
    for (std::size_t at = code.blocks.size(); at-- > 0;) {
        auto const& instructions = code.blocks[at].instructions;
        for (std::uint32_t const cell : live.on_exit[at]) {
            needed_until[cell] = std::max(needed_until[cell], moment - 1);
        }
        moment -= 2;
        int until = 0;
        unit clause = unit::control;
        std::for_each(instructions.rbegin(), instructions.rend(), [&](instruction const& next) {
            moment -= 2;
            next.for_each_cell_written([&](std::uint32_t cell) {
                found.push_back({cell, moment + 1, std::max(needed_until[cell], moment + 1)});
                needed_until[cell] = -1;
            });
            bool const replays = next.op->loads() && next.op->runs_on != unit::lds;
            if (!replays || next.op->runs_on != clause || addresses == address_lifetime::own_load) {
                until = replays ? moment + 1 : moment;
            }
            clause = replays ? next.op->runs_on : unit::control;
            next.for_each_cell_read(
                [&](std::uint32_t cell) { needed_until[cell] = std::max(needed_until[cell], until); });
        });
    }
    for (std::uint32_t const cell : live.on_entry[0]) {
        found.push_back({cell, 0, needed_until[cell]});
    }
    erase_if(found, [](lifetime const& each) { return each.cell < first_ordinary_cell; });
    ranges::sort_by(found, [](lifetime const& each) { return std::uint64_t{each.cell} << 32U | each.first; });
    return found;
}

/// The moments at which one register is taken.
class register_diary {
public:
    bool is_taken_at(int moment) const {
        return moment / 64 < std::ssize(taken_) && (taken_.data()[moment / 64] >> moment % 64 & 1U) != 0;
    }

    bool is_free(lifetime const& during) const {
        for (int word = during.first / 64; word <= during.last / 64 && word < std::ssize(taken_); ++word) {
            if ((taken_[word] & bits_in(word, during)) != 0) {
                return false;
            }
        }
        return true;
    }

    void take(lifetime const& during) {
        taken_.resize(std::max<std::size_t>(taken_.size(), during.last / 64 + 1));
        for (int word = during.first / 64; word <= during.last / 64; ++word) {
            taken_[word] |= bits_in(word, during);
        }
    }

private:
    static std::uint64_t bits_in(int word, lifetime const& during) {
        return ~0ULL << std::max(during.first - 64 * word, 0) & ~0ULL >> std::max(64 * word + 63 - during.last, 0);
    }

    lean_vector<std::uint64_t> taken_;
};

/// A group that instructions name, and the lifetimes of its cells.
struct register_request {
    std::uint32_t group = 0;
    std::span<lifetime const> lifetimes;
    int first_moment = 0;
    /// Its last cell may not take the last register of a granule, which could be the last that the wave has.
    bool avoids_end = false;
};

/// By cell: whether it is the amount of a 64-bit shift that would misread the wave's last VGPR.
inline lean_vector<bool> find_fragile_amounts(machine_code const& code) {
    lean_vector<bool> fragile(code.cell_count());
    for (block const& each : code.blocks) {
        for (instruction const& next : each.instructions) {
            bool const is_wide_shift =
                next.op == &op::v_lshlrev_b64 || next.op == &op::v_lshrrev_b64 || next.op == &op::v_ashrrev_i64;
            if (is_wide_shift && next.sources[0].is_per_lane() && code.isa->misreads_last_shift_amount) {
                fragile[next.sources[0].index] = true;
            }
        }
    }
    return fragile;
}

inline lean_vector<register_request> find_requests(machine_code const& code, std::span<lifetime const> lifetimes) {
    lean_vector<bool> const fragile = find_fragile_amounts(code);
    lean_vector<register_request> requests;
    for (lifetime const& each : lifetimes) {
        if (requests.empty() || requests.back().group != code.group_of[each.cell]) {
            requests.push_back({code.group_of[each.cell], {&each, 0}, each.first});
        }
        register_request& last = requests.back();
        last.lifetimes = {last.lifetimes.data(), last.lifetimes.size() + 1};
        last.first_moment = std::min(last.first_moment, each.first);
        last.avoids_end = fragile[each.cell];
    }
    return requests;
}

inline int lowest_free_place(lean_vector<register_diary> const& file, operand cells, register_request const& request) {
    // That of CDNA, which alone has the bug.
    int const granule = 8;
    // Fours at multiples of four leave no gap that a later four cannot use.
    int const step = cells.count % 4 == 0 ? 4 : alignment_of(cells);
    lifetime const& earliest = request.lifetimes.front();
    for (int first = 0;; first += step) {
        // Most registers are refused by this one look.
        if (std::size_t const number = first + (earliest.cell - cells.index);
            number < file.size() && file.data()[number].is_taken_at(earliest.first)) {
            continue;
        }
        auto const fits = [&](lifetime const& each) {
            std::size_t const number = first + (each.cell - cells.index);
            return number >= file.size() || file[number].is_free(each);
        };
        bool const ends_granule = (first + request.lifetimes.back().cell - cells.index + 1) % granule == 0;
        if (!(request.avoids_end && ends_granule) && ranges::all_of(request.lifetimes, fits)) {
            return first;
        }
    }
}

// Wide groups choose first, as narrow ones can fill the gaps. Among equals, the order in which they start is the best
// one for lifetimes without holes.
KERNELMILL_INLINE allocation allocate_registers(machine_code const& code, liveness const& live,
                                                address_lifetime addresses) {
    lean_vector<lifetime> const lifetimes = find_lifetimes(code, live, addresses);
    lean_vector<register_request> requests = find_requests(code, lifetimes);
    ranges::sort_by(requests, [&](register_request const& each) {
        register_group const& group = code.groups[each.group];
        // The fixed ones go first, and then the widest.
        std::uint64_t const width = group.fixed < 0 ? 2048 - group.cells.count : 1024 - group.cells.count;
        return width << 32U | static_cast<std::uint32_t>(each.first_moment);
    });

    allocation chosen{lean_vector<int>(code.groups.size(), -1)};
    std::array<lean_vector<register_diary>, 3> files;
    for (register_request const& request : requests) {
        register_group const& group = code.groups[request.group];
        auto& file = files.at(static_cast<std::size_t>(group.cells.in));
        int const first = group.fixed >= 0 ? group.fixed : lowest_free_place(file, group.cells, request);
        chosen.first_register[request.group] = first;
        for (lifetime const& each : request.lifetimes) {
            std::size_t const number = first + (each.cell - group.cells.index);
            file.resize(std::max(file.size(), number + 1));
            file[number].take(each);
        }
        chosen.used[group.cells.in] = static_cast<int>(file.size());
    }
    return chosen;
}

KERNELMILL_INLINE void apply_allocation(machine_code& code, allocation const& chosen) {
    auto const place = [&](operand& run) {
        if (run.is_allocated()) {
            std::uint32_t const group = code.group_of[run.index];
            run.index = chosen.first_register[group] + (run.index - code.groups[group].cells.index);
        }
    };
    for (block& each : code.blocks) {
        for (instruction& next : each.instructions) {
            place(next.result);
            ranges::for_each(next.sources, place);
        }
    }
}

} // namespace kernelmill::detail::amdgpu
