#include <kernelmill/amdgpu/code/forward_flow.hpp>
#include <kernelmill/amdgpu/finishing/waits.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>
#include <optional>
#include <utility>

namespace kernelmill::detail::amdgpu {

/// What may be in flight at one point of the program.
class in_flight {
public:
    in_flight(generation_info const& isa, int most_in_flight)
        : counters_(&isa.counters), serials_(isa.counters.all.size()) {
        issued_.fill(oldest_age + 1);
        limits_.fill(most_in_flight);
        if (int const most = isa.most_earlier_tensor_loads + 1; most > 1) {
            limits_[counters_->of(access_kind::tensor)] = most_in_flight > 0 ? std::min(most_in_flight, most) : most;
        }
    }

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
        for (std::uint32_t slots = next.op->runs_on == unit::control ? next.copies : 0; slots != 0;
             slots &= slots - 1) {
            await(first_copy + std::countr_zero(slots), wait);
        }
        // The scalar cache keeps no order, with itself or with the vector cache.
        bool const is_scalar = next.op->runs_on == unit::scalar_memory;
        if (next.op->is_scalar_store()) {
            await(any_vector_access, wait);
        }
        if (next.op->has(trait::stores) && next.op->runs_on != unit::lds) {
            await(is_scalar ? any_scalar_load : scalar_tensor_access, wait);
        }
        if (next.op->accesses_memory() && !is_scalar) {
            std::size_t const which = counters_->of(next.op->access());
            if (limits_[which] > 0 && unfinished_[which] >= limits_[which]) {
                count_down_to(which, limits_[which] - 1, wait);
            }
        }
        return wait.counts == instruction{}.counts ? std::nullopt : std::optional{wait};
    }

    bool has_scalar_load(std::size_t which) const { return is_pending(which, any_scalar_load); }

    void pass(instruction const& next) {
        for (std::size_t which = 0; which < serials_.size(); ++which) {
            if (next.counts[which] != no_wait) {
                finished_[which] = std::max(finished_[which], issued_[which] - next.counts[which]);
                unfinished_[which] = std::min<int>(unfinished_[which], next.counts[which]);
            }
        }
        if (!next.op->accesses_memory()) {
            return;
        }
        std::size_t const which = counters_->of(next.op->access());
        int const serial = ++issued_[which];
        for (int word = 0; word < next.result.count; ++word) {
            serials_[which][place_of(next.result) + word] = serial;
        }
        bool const is_scalar = next.op->runs_on == unit::scalar_memory;
        bool const in_lds = next.op->runs_on == unit::lds;
        serials_[which][is_scalar ? any_scalar_load : in_lds ? any_lds_access : any_vector_access] = serial;
        for (std::uint32_t slots = next.op->has(trait::copies) ? next.copies : 0; slots != 0; slots &= slots - 1) {
            serials_[which][first_copy + std::countr_zero(slots)] = serial;
        }
        if (is_scalar && next.object != kernel_arguments) {
            serials_[which][scalar_tensor_access] = serial;
        }
        unfinished_[which] =
            limits_[which] > 0 ? std::min(unfinished_[which] + 1, counters_->all[which].largest + 1) : 0;
    }

    /// Adds another path to a state that has passed no instruction. Says whether that changed it.
    bool merge(in_flight const& other) {
        bool changed = false;
        for (std::size_t which = 0; which < serials_.size(); ++which) {
            changed = changed || other.unfinished_[which] > unfinished_[which];
            unfinished_[which] = std::max(unfinished_[which], other.unfinished_[which]);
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
    /// After the three register files.
    static constexpr std::size_t any_lds_access = 3 * 256;
    static constexpr std::size_t any_scalar_load = any_lds_access + 1;
    static constexpr std::size_t scalar_tensor_access = any_scalar_load + 1;
    static constexpr std::size_t any_vector_access = scalar_tensor_access + 1;
    static constexpr std::size_t first_copy = any_vector_access + 1;
    static constexpr std::size_t places = first_copy + 32;
    static constexpr int oldest_age = 1 << 20;

    static std::size_t place_of(operand run) { return static_cast<std::size_t>(run.in) * 256 + run.index; }
    bool is_pending(std::size_t which, std::size_t place) const { return serials_[which][place] > finished_[which]; }
    int age(std::size_t which, std::size_t place) const { return issued_[which] - serials_[which][place]; }

    /// While a scalar access is pending, only a count of 0 says which have finished.
    void count_down_to(std::size_t which, int left, instruction& wait) const {
        int const count = has_scalar_load(which) ? 0 : std::min(left, counters_->all[which].largest);
        wait.counts[which] = std::min(wait.counts[which], static_cast<std::uint8_t>(count));
    }

    void await(std::size_t place, instruction& wait) const {
        for (std::size_t which = 0; which < serials_.size(); ++which) {
            if (is_pending(which, place)) {
                count_down_to(which, age(which, place), wait);
            }
        }
    }

    counter_set const* counters_;
    /// By counter. Instructions are numbered as they issue, from high enough that any age gives a positive serial.
    std::array<int, counter_set::most> issued_{};
    std::array<int, counter_set::most> finished_{};
    /// How many may be in flight, up to what the counter holds. They are counted only under a limit.
    std::array<int, counter_set::most> unfinished_{};
    /// 0 for none.
    std::array<int, counter_set::most> limits_{};
    lean_vector<std::array<int, places>> serials_;
};

/// A scalar load that was pending on entry to a loop would make every turn of it wait for all of its LDS accesses,
/// if one counter counts both.
inline lean_vector<instruction> with_waits(block const& source, in_flight& state, bool before_loop,
                                           generation_info const& isa, code_options const& options) {
    lean_vector<instruction> result;
    auto const add = [&](instruction const& next) {
        state.pass(next);
        result.push_back(next);
    };
    auto const drain_scalar_loads = [&] {
        if (before_loop && state.has_scalar_load(isa.counters.of(access_kind::lds))) {
            add(wait_for_every(access_kind::scalar, isa, result.empty() ? 0 : result.back().operation));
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
        if (next.op->accesses_memory() && (next.op->loads() ? options.wait_after_loads : options.wait_after_stores)) {
            add(wait_for_every(next.op->access(), isa, next.operation));
        }
    }
    drain_scalar_loads();
    return result;
}

/// When, at the earliest, each instruction issues, and last when the block ends. The matrix unit works in the
/// background.
inline lean_vector<int> issue_times(lean_vector<instruction> const& instructions) {
    lean_vector<int> times;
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
inline void merge_waits(lean_vector<instruction>& instructions, counter_set const& counters, bool is_whole_loop) {
    lean_vector<int> const times = issue_times(instructions);
    // By counter: when each of its instructions so far is expected to finish. In a loop, the last turn's come first.
    std::array<lean_vector<int>, counter_set::most> arrivals;
    auto const note = [&](std::size_t at, int shift) {
        if (opcode const& op = *instructions[at].op; op.accesses_memory()) {
            arrivals.at(counters.of(op.access())).push_back(times[at] + op.latency - shift);
        }
    };
    for (std::size_t at = 0; at < instructions.size() && is_whole_loop; ++at) {
        note(at, times.back());
    }
    std::optional<std::size_t> earlier;
    std::array<std::ptrdiff_t, counter_set::most> issued_by_then{};
    for (std::size_t at = 0; at < instructions.size(); ++at) {
        note(at, 0);
        instruction& wait = instructions[at];
        for (std::size_t which = 0; which < counters.all.size() && earlier; ++which) {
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
            ranges::transform(arrivals, issued_by_then.begin(), std::ranges::ssize);
        }
    }
    erase_if(instructions,
             [](instruction const& next) { return next.op == &op::s_waitcnt && next.counts == instruction{}.counts; });
}

/// The end of the kernel awaits them all, as its LDS then goes to another workgroup.
KERNELMILL_INLINE void note_awaited_copies(machine_code& code) {
    lean_vector<std::uint32_t> on_entry(code.blocks.size());
    for (bool again = true; std::exchange(again, false);) {
        for (std::size_t at = code.blocks.size(); at-- > 0;) {
            std::uint32_t accessed = 0;
            for (std::size_t const next : code.successors(at)) {
                accessed |= on_entry[next];
            }
            std::for_each(code.blocks[at].instructions.rbegin(), code.blocks[at].instructions.rend(),
                          [&](instruction& next) {
                              if (next.op == &op::s_barrier) {
                                  next.copies = std::exchange(accessed, next.awaits_early ? accessed : 0);
                              } else if (next.op == &op::s_endpgm) {
                                  next.copies = ~0U;
                              } else {
                                  accessed |= next.copies;
                              }
                          });
            again = std::exchange(on_entry[at], accessed) != accessed || again;
        }
    }
}

KERNELMILL_INLINE void insert_waits(machine_code& code, code_options const& options) {
    std::size_t const count = code.blocks.size();
    lean_vector<bool> before_loop(count);
    for (std::size_t at = 0; at < count; ++at) {
        if (int const target = code.blocks[at].target; target > 0 && static_cast<std::size_t>(target) <= at) {
            before_loop[target - 1] = true;
        }
    }
    rewrite_forwards(code, in_flight{*code.isa, options.most_in_flight}, [&](std::size_t at, in_flight& state) {
        return with_waits(code.blocks[at], state, before_loop[at], *code.isa, options);
    });
    for (std::size_t at = 0; at < count; ++at) {
        merge_waits(code.blocks[at].instructions, code.isa->counters, code.blocks[at].target == static_cast<int>(at));
    }
}

} // namespace kernelmill::detail::amdgpu
