#include <kernelmill/amdgpu/waits.hpp>

#include <algorithm>
#include <optional>

namespace kernelmill::detail::amdgpu {

inline constexpr std::array counters{counter::vm, counter::lgkm};
/// vmcnt has six bits and lgkmcnt four, and the largest value of each means not to wait.
inline constexpr std::array<int, 2> largest_count{62, 14};

/// What may be in flight at one point of the program.
class in_flight {
public:
    /// The wait that `next` needs first, if any.
    std::optional<instruction> wait_for(instruction const& next) const {
        instruction wait{.op = &op::s_waitcnt, .operation = next.operation};
        auto const await_run = [&](operand run) {
            for (int word = 0; word < run.count && run.is_allocated(); ++word) {
                await(place_of(run) + word, wait);
            }
        };
        next.for_each_read(await_run);
        await_run(next.result);
        if (next.op == &op::s_barrier) {
            await(any_lds_access, wait);
        }
        return wait.counts == instruction{}.counts ? std::nullopt : std::optional{wait};
    }

    bool has_scalar_load() const { return is_pending(lgkm, any_scalar_load); }

    void pass(instruction const& next) {
        for (std::size_t which = 0; which < counters.size(); ++which) {
            if (next.counts[which] != no_wait) {
                finished_[which] = std::max(finished_[which], issued_[which] - next.counts[which]);
            }
        }
        if (!next.op->accesses_memory()) {
            return;
        }
        auto const which = static_cast<std::size_t>(next.op->counted_by);
        int const serial = ++issued_[which];
        for (int word = 0; word < next.result.count; ++word) {
            serials_[which][place_of(next.result) + word] = serial;
        }
        if (which == lgkm) {
            serials_[which][next.op->runs_on == unit::lds ? any_lds_access : any_scalar_load] = serial;
        }
    }

    /// Adds another path to a state that has passed no instruction. Says whether that changed it.
    bool merge(in_flight const& other) {
        bool changed = false;
        for (std::size_t which = 0; which < counters.size(); ++which) {
            for (std::size_t place = 0; place < places; ++place) {
                int const serial = issued_[which] - std::min(other.age(which, place), oldest_age);
                if (other.is_pending(which, place) && serial > serials_[which][place]) {
                    serials_[which][place] = serial;
                    changed = true;
                }
            }
        }
        return changed;
    }

private:
    static constexpr auto lgkm = static_cast<std::size_t>(counter::lgkm);
    /// After the three register files.
    static constexpr std::size_t any_lds_access = 3 * 256;
    static constexpr std::size_t any_scalar_load = any_lds_access + 1;
    static constexpr std::size_t places = any_scalar_load + 1;
    static constexpr int oldest_age = 1 << 20;

    static std::size_t place_of(operand run) { return static_cast<std::size_t>(run.in) * 256 + run.index; }
    bool is_pending(std::size_t which, std::size_t place) const { return serials_[which][place] > finished_[which]; }
    int age(std::size_t which, std::size_t place) const { return issued_[which] - serials_[which][place]; }

    void await(std::size_t place, instruction& wait) const {
        for (std::size_t which = 0; which < counters.size(); ++which) {
            if (is_pending(which, place)) {
                int const count =
                    which == lgkm && has_scalar_load() ? 0 : std::min(age(which, place), largest_count[which]);
                wait.counts[which] = std::min(wait.counts[which], static_cast<std::uint8_t>(count));
            }
        }
    }

    /// By counter. Instructions are numbered as they issue, from high enough that any age gives a positive serial.
    std::array<int, 2> issued_{oldest_age + 1, oldest_age + 1};
    std::array<int, 2> finished_{};
    std::array<std::array<int, places>, 2> serials_{};
};

/// A scalar load that was pending on entry to a loop would make every turn of it wait for all of its LDS accesses.
inline std::vector<instruction> with_waits(block const& source, in_flight& state, bool before_loop) {
    std::vector<instruction> result;
    auto const add = [&](instruction const& next) {
        state.pass(next);
        result.push_back(next);
    };
    auto const drain_scalar_loads = [&] {
        if (before_loop && state.has_scalar_load()) {
            add({.op = &op::s_waitcnt,
                 .operation = result.empty() ? 0 : result.back().operation,
                 .counts = {no_wait, 0}});
        }
    };
    for (instruction const& next : source.instructions) {
        if (next.op->has(trait::branches)) {
            drain_scalar_loads();
        }
        if (auto const wait = state.wait_for(next)) {
            add(*wait);
        }
        add(next);
    }
    drain_scalar_loads();
    return result;
}

/// When, at the earliest, each instruction issues, and last when the block ends. The matrix unit works in the
/// background.
inline std::vector<int> issue_times(std::vector<instruction> const& instructions) {
    std::vector<int> times;
    int now = 0;
    int unit_free = 0;
    for (instruction const& next : instructions) {
        if (next.op->runs_on == unit::matrix) {
            now = std::max(now, unit_free);
            unit_free = now + next.op->cycles;
        }
        times.push_back(now);
        now += slot_cycles;
    }
    times.push_back(now);
    return times;
}

/// Moves the wait for one counter into the wait before it, if what it waits for has had time to arrive by then.
inline void merge_waits(std::vector<instruction>& instructions, bool is_whole_loop) {
    std::vector<int> const times = issue_times(instructions);
    // By counter: when each of its instructions so far is expected to finish. In a loop, the last turn's come first.
    std::array<std::vector<int>, 2> arrivals;
    auto const note = [&](std::size_t at, int shift) {
        if (opcode const& op = *instructions[at].op; op.accesses_memory()) {
            arrivals.at(static_cast<std::size_t>(op.counted_by)).push_back(times[at] + op.latency - shift);
        }
    };
    for (std::size_t at = 0; at < instructions.size() && is_whole_loop; ++at) {
        note(at, times.back());
    }
    std::optional<std::size_t> earlier;
    std::array<std::ptrdiff_t, 2> issued_by_then{};
    for (std::size_t at = 0; at < instructions.size(); ++at) {
        note(at, 0);
        instruction& wait = instructions[at];
        for (std::size_t which = 0; which < counters.size() && earlier; ++which) {
            std::ptrdiff_t const awaited = std::ssize(arrivals[which]) - 1 - wait.counts[which];
            if (wait.counts[which] != no_wait && awaited >= 0 && awaited < issued_by_then[which] &&
                arrivals[which][awaited] <= times[*earlier]) {
                std::uint8_t& count = instructions[*earlier].counts[which];
                count = std::min(count, static_cast<std::uint8_t>(issued_by_then[which] - 1 - awaited));
                wait.counts[which] = no_wait;
            }
        }
        if (wait.counts != instruction{}.counts) {
            earlier = at;
            issued_by_then = {std::ssize(arrivals[0]), std::ssize(arrivals[1])};
        }
    }
    std::erase_if(instructions, [](instruction const& next) {
        return next.op == &op::s_waitcnt && next.counts == instruction{}.counts;
    });
}

KERNELMILL_INLINE void insert_waits(machine_code& code) {
    std::size_t const count = code.blocks.size();
    std::vector<bool> before_loop(count);
    for (std::size_t at = 0; at < count; ++at) {
        if (int const target = code.blocks[at].target; target > 0 && static_cast<std::size_t>(target) <= at) {
            before_loop[target - 1] = true;
        }
    }
    std::vector<in_flight> on_entry(count);
    std::vector<std::vector<instruction>> results(count);
    // A loop is settled before the code after it is looked at.
    for (std::size_t at = 0; at < count;) {
        in_flight state = on_entry[at];
        results[at] = with_waits(code.blocks[at], state, before_loop[at]);
        int const target = code.blocks[at].target;
        if (target >= 0 && on_entry[target].merge(state) && static_cast<std::size_t>(target) <= at) {
            at = target;
        } else if (++at < count) {
            on_entry[at].merge(state);
        }
    }
    for (std::size_t at = 0; at < count; ++at) {
        merge_waits(results[at], code.blocks[at].target == static_cast<int>(at));
        code.blocks[at].instructions = std::move(results[at]);
    }
}

} // namespace kernelmill::detail::amdgpu
