// In a turn, a SIMD issues at most one instruction of each wave and one for each port, by priority and then by age.
#include <kernelmill/emulator/timing/compute_unit.hpp>
#include <kernelmill/emulator/timing/pipes.hpp>
#include <kernelmill/support/ieee.hpp>

#include <limits>

KERNELMILL_BEGIN_IEEE
namespace kernelmill::emulator::detail {

inline constexpr cycle never = std::numeric_limits<cycle>::max();

/// A wave cannot issue before `until`.
struct wave_hold {
    cycle until = 0;
    stall_cause cause = stall_cause::issue;

    void extend(cycle later, stall_cause why) {
        if (later > until) {
            *this = {later, why};
        }
    }
};

struct timed_wave {
    std::span<traced_step const> steps;
    int workgroup = 0;
    int simd = 0;
    std::size_t next = 0;
    int priority = 0;
    /// By its last instruction.
    wave_hold held;
    /// What it is doing in this turn.
    stall_cause doing = stall_cause::issue;
    cycle last_issued = -issue_cycles;
    cycle lds_write_ready = 0;
    cycle last_scalar_load = -1;
    finish_times vmcnt;
    finish_times lgkmcnt;
    /// Only the first workgroup has one.
    std::vector<modelled_step>* timeline = nullptr;
    /// Null unless its trips round the main loop are counted.
    traced_loop const* loop = nullptr;

    bool ended() const { return next == steps.size(); }
    bool is_warm() const { return loop != nullptr && next > loop->first_warm() && next <= loop->starts.back(); }
};

struct timed_simd {
    /// Those that have not ended, in the order in which they are offered the turn.
    std::vector<timed_wave*> waves;
    cycle matrix_free = 0;
    cycle packed_ready = 0;
    cycle vector_free = 0;
    /// By `unit`.
    std::array<cycle, static_cast<std::size_t>(unit::lds) + 1> port_free{};

    cycle& port(unit user) {
        return port_free[static_cast<std::size_t>(user == unit::scalar_memory ? unit::scalar : user)];
    }
};

class compute_unit {
public:
    compute_unit(workgroup_trace const& trace, architecture const& machine, processor_timing const& processor,
                 int workgroups)
        : trace_(trace), machine_(machine), processor_(processor), waves_(workgroups * trace.waves.size()),
          at_barrier_(workgroups), warm_steps_(trace.loops.size()) {
        played_.timeline.resize(trace.waves.size());
        for (std::size_t number = 0; timed_wave& one : waves_) {
            one.steps = trace.waves[number % trace.waves.size()];
            one.workgroup = static_cast<int>(number / trace.waves.size());
            one.simd = static_cast<int>(number % simd_count);
            one.timeline = one.workgroup == 0 ? &played_.timeline[number] : nullptr;
            simds_[number++ % simd_count].waves.push_back(&one);
        }
        for (std::size_t first = 0; first < waves_.size(); first += trace.waves.size()) {
            for (traced_loop const& loop : trace.loops) {
                waves_[first + loop.wave].loop = &loop;
                ++counted_waves_;
            }
        }
    }

    played_trace play() && {
        while (std::ranges::any_of(simds_, [](timed_simd const& simd) { return !simd.waves.empty(); })) {
            cycle next = never;
            // The SIMDs take turns to be first in the queues that they share.
            for (int place = 0; place < simd_count; ++place) {
                next = std::min(next, take_turn(simds_[(place + now_ / issue_cycles) % simd_count]));
            }
            next = (next + issue_cycles - 1) / issue_cycles * issue_cycles;
            count(played_.whole, next - now_);
            if (in_warm_loop()) {
                count(played_.loop, next - now_);
            }
            for (timed_simd& simd : simds_) {
                std::erase_if(simd.waves, [](timed_wave const* one) { return one->ended(); });
            }
            now_ = next;
        }
        played_.cycles = now_;
        for (std::size_t at = 0; traced_loop const& loop : trace_.loops) {
            played_.iterations += loop.iterations_in(warm_steps_[at++]) / counted_waves_;
        }
        return std::move(played_);
    }

private:
    bool in_warm_loop() const { return is_warm_ && waves_in_last_iteration_ < counted_waves_; }

    /// The wave issues its step number `at`.
    void follow_loop(traced_loop const& loop, std::size_t at) {
        is_warm_ = is_warm_ || at == loop.first_warm();
        waves_in_last_iteration_ += at == loop.starts.back() ? 1 : 0;
        if (in_warm_loop() && at >= loop.starts.front() && at < loop.end) {
            ++warm_steps_[&loop - trace_.loops.data()];
        }
        played_.loop_left = at == loop.end ? now_ : played_.loop_left;
    }

    /// An idle cycle of a matrix unit is shared equally among what the SIMD's waves are doing.
    void count(cycle_account& account, cycle cycles) const {
        account.cycles += static_cast<double>(cycles);
        for (timed_simd const& simd : simds_) {
            cycle const busy = std::clamp<cycle>(simd.matrix_free - now_, 0, cycles);
            auto const idle = static_cast<double>(cycles - busy);
            account.matrix += static_cast<double>(busy);
            account.stalls.back() += simd.waves.empty() ? idle : 0;
            for (timed_wave const* const one : simd.waves) {
                account.stalls[static_cast<std::size_t>(one->doing)] += idle / static_cast<double>(simd.waves.size());
            }
        }
    }

    /// Returns when the SIMD may next have something to do.
    cycle take_turn(timed_simd& simd) {
        std::ranges::sort(simd.waves, {}, [](timed_wave const* one) { return std::pair(-one->priority, one); });
        cycle next = never;
        for (timed_wave* const one : simd.waves) {
            wave_hold const hold = one->held.until > now_ ? one->held : obstacle(*one, simd);
            if (hold.until <= now_) {
                issue(*one, simd);
            } else {
                one->doing = hold.cause;
            }
            next = std::min(next, std::max(hold.until, now_ + issue_cycles));
        }
        return next;
    }

    static bool sends_data(traced_instruction const& traced) { return traced.kind == instruction_kind::lds_write; }

    wave_hold obstacle(timed_wave const& one, timed_simd& simd) const {
        traced_instruction const& traced = trace_.instructions[one.steps[one.next].instruction];
        instruction const& code = *traced.code;
        wave_hold hold{simd.port(code.runs_on)};
        if (code.is_vector_alu()) {
            hold.extend(code.runs_on == unit::matrix ? simd.matrix_free : 0, stall_cause::matrix_unit);
            hold.extend(std::max(simd.vector_free, code.is_packed_f32() ? simd.packed_ready : 0),
                        stall_cause::vector_unit);
        } else if (code.runs_on == unit::lds) {
            hold.extend(sends_data(traced) ? one.lds_write_ready : 0, stall_cause::lds_write);
            hold.extend(std::max(lds_.has_room_at(one.simd), one.lgkmcnt.when_at_most(machine_.most_lgkmcnt - 1)),
                        stall_cause::lds_queue);
        } else if (code.runs_on == unit::vector_memory) {
            hold.extend(std::max(memory_.has_room_at(), one.vmcnt.when_at_most(machine_.most_vmcnt - 1)),
                        stall_cause::memory_queue);
        } else if (traced.kind == instruction_kind::wait || one.next + 1 == one.steps.size()) {
            // s_endpgm waits for everything, as an s_waitcnt of 0 does.
            wait_counts const counts(traced.kind == instruction_kind::wait ? code.immediate : 0, machine_.family);
            cycle const ready = one.lgkmcnt.when_at_most(counts.lgkmcnt);
            hold.extend(one.vmcnt.when_at_most(counts.vmcnt), stall_cause::memory_wait);
            hold.extend(ready, ready == one.last_scalar_load ? stall_cause::scalar_wait : stall_cause::lds_wait);
        }
        return hold;
    }

    void issue(timed_wave& one, timed_simd& simd) {
        if (one.loop != nullptr) {
            follow_loop(*one.loop, one.next);
        }
        traced_step const& step = one.steps[one.next++];
        traced_instruction const& traced = trace_.instructions[step.instruction];
        stall_cause const cause = one.doing;
        one.held = {now_ + issue_cycles, stall_cause::issue};
        if (traced.code->runs_on != unit::control) {
            simd.port(traced.code->runs_on) = now_ + issue_cycles;
        }
        cycle const finished = start(one, simd, traced, step);
        one.doing = one.held.cause;
        if (one.timeline != nullptr) {
            one.timeline->push_back({step.instruction, cause, now_ - one.last_issued - issue_cycles, now_, finished});
        }
        one.last_issued = now_;
        // A wave whose trips are not counted goes by those of the first.
        if (timed_wave const& pacer = one.loop != nullptr ? one : waves_.front();
            one.workgroup == 0 && pacer.is_warm()) {
            played_.bank_conflicts += step.conflict_cycles;
        }
    }

    /// These return when the instruction finishes.
    cycle start(timed_wave& one, timed_simd& simd, traced_instruction const& traced, traced_step const& step) {
        switch (traced.code->runs_on) {
        case unit::matrix: return start_matrix(one, simd, *traced.code);
        case unit::vector:
            return simd.vector_free =
                       now_ + (traced.code->special == trait::transcendental ? processor_.transcendental_cycles
                                                                             : issue_cycles);
        case unit::lds: return start_lds(one, traced, step);
        case unit::vector_memory: return start_vector_memory(one, traced, step);
        case unit::scalar_memory:
            one.last_scalar_load = now_ + scalar_memory_latency;
            one.lgkmcnt.add(now_, one.last_scalar_load);
            return one.last_scalar_load;
        default: return start_control(one, traced);
        }
    }

    cycle start_matrix(timed_wave& one, timed_simd& simd, instruction const& code) const {
        int const cycles = code.passes * issue_cycles;
        simd.matrix_free = now_ + cycles;
        simd.packed_ready = simd.matrix_free + packed_after_matrix_cycles;
        // f32 and f64 matrix instructions run on the vector ALU's own multipliers.
        simd.vector_free = now_ + (code.special == trait::core_matrix ? processor_.matrix_start_cycles : cycles);
        one.lds_write_ready = now_ + std::min(cycles, lds_write_after_matrix_cycles);
        // A scaled one is encoded as two instructions, of which the first loads the scales.
        one.held.until = now_ + (code.size > 8 ? 2 : 1) * issue_cycles;
        return simd.matrix_free;
    }

    cycle start_lds(timed_wave& one, traced_instruction const& traced, traced_step const& step) {
        // A permute touches no LDS, and is taken as a dword for each lane.
        int const dwords = std::max((traced.lane_bytes + 3) / 4, 1);
        if (sends_data(traced)) {
            one.held = {now_ + (1 + dwords) * issue_cycles, stall_cause::lds_write};
        }
        cycle const finished =
            lds_.take(now_, sends_data(traced) ? one.held.until : now_, one.simd, std::max<int>(step.bank_cycles, 1),
                      traced.code->writes.empty() ? 0 : 4 * dwords * lane_count);
        one.lgkmcnt.add(now_, finished);
        return finished;
    }

    cycle start_vector_memory(timed_wave& one, traced_instruction const& traced, traced_step const& step) {
        bool const loads = step.bank_cycles != 0 || !traced.code->writes.empty();
        cycle const finished = memory_.take(now_, traced.lane_bytes, step.cache_lines, loads ? step.bytes : 0);
        if (step.bank_cycles != 0) {
            lds_.expect(finished, step.bank_cycles);
        }
        one.vmcnt.add(now_, finished);
        if (traced.code->waits_in == queue::flat) {
            one.lgkmcnt.add(now_, finished);
        }
        return finished;
    }

    cycle start_control(timed_wave& one, traced_instruction const& traced) {
        instruction const& code = *traced.code;
        if (traced.kind == instruction_kind::barrier) {
            reach_barrier(one);
            return now_ + issue_cycles;
        }
        if (traced.kind == instruction_kind::nop) {
            one.held = {now_ + code.wait_states * issue_cycles, stall_cause::nop};
        } else if (code.mnemonic == "s_setprio") {
            one.priority = code.immediate % 4;
        } else if (!one.ended() &&
                   trace_.instructions[one.steps[one.next].instruction].code->address != code.address + code.size) {
            one.held = {now_ + taken_branch_cycles, stall_cause::branch};
        }
        return one.held.until;
    }

    /// The emulator has seen to it that every wave reaches each barrier.
    void reach_barrier(timed_wave& one) {
        one.held = {never, stall_cause::barrier};
        std::size_t const waves = trace_.waves.size();
        if (++at_barrier_[one.workgroup] % waves == 0) {
            for (timed_wave& other : std::span(waves_).subspan(one.workgroup * waves, waves)) {
                other.held.until = now_ + barrier_cycles;
            }
        }
    }

    workgroup_trace const& trace_;
    architecture const& machine_;
    processor_timing const& processor_;
    std::vector<timed_wave> waves_;
    std::vector<std::size_t> at_barrier_;
    /// By `workgroup_trace::loops`, over all workgroups.
    std::vector<std::size_t> warm_steps_;
    int counted_waves_ = 0;
    int waves_in_last_iteration_ = 0;
    bool is_warm_ = false;
    std::array<timed_simd, simd_count> simds_;
    lds_pipe lds_;
    memory_pipe memory_;
    cycle now_ = 0;
    played_trace played_;
};

KERNELMILL_INLINE played_trace play_trace(workgroup_trace const& trace, architecture const& machine,
                                          processor_timing const& processor, int workgroups) {
    return compute_unit(trace, machine, processor, workgroups).play();
}

} // namespace kernelmill::emulator::detail
KERNELMILL_END_IEEE
