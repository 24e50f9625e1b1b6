// Which memory instructions a wave knows to have finished, and which registers they are still to write.
//
// vmcnt counts buffer, global and scratch instructions, which finish in order. lgkmcnt counts LDS instructions, which
// finish in order, and scalar memory ones, which do not. Flat instructions count on both, in no order. (CDNA3 ISA
// guide, "Data Dependency Resolution".)
//
// gfx11 takes stores, and atomics that return nothing, out of vmcnt and into vscnt. A flat instruction is in order on
// both of its counters (LLVM's SIInsertWaitcnts).
//
// gfx12 has a counter for each queue, and a flat instruction is in order in two of them. Its vector loads are counted
// in order but may write their registers in any (CDNA5 ISA guide, "Memory Dependency Counters").
#pragma once

#include <kernelmill/emulator/machine/architecture.hpp>
#include <kernelmill/emulator/machine/instruction.hpp>

namespace kernelmill::emulator::detail {

/// gfx12's counters, as in s_wait_loadcnt.
struct split_counter {
    std::string_view name;
    queue stream;
};

inline constexpr split_counter split_counters[] = {
    {"loadcnt", queue::vector_memory}, {"storecnt", queue::stores}, {"dscnt", queue::lds},
    {"kmcnt", queue::scalar_memory},   {"asynccnt", queue::async},  {"tensorcnt", queue::tensor},
    {"xcnt", queue::translation}};

/// The immediate of s_waitcnt: vmcnt is bits 15:14 and 3:0, and lgkmcnt bits 11:8. On gfx11 they are 15:10 and 9:4.
struct wait_counts {
    wait_counts(unsigned immediate, generation family)
        : vmcnt(static_cast<int>(family == generation::rdna3 ? immediate >> 10U
                                                             : (immediate & 15U) | immediate >> 14U << 4U)),
          lgkmcnt(static_cast<int>(family == generation::rdna3 ? immediate >> 4U & 63U : immediate >> 8U & 15U)) {}

    int vmcnt;
    int lgkmcnt;
};

class counters {
public:
    struct conflict {
        int register_index;
        instruction const* load;
        bool overwrites;
        queue stream;
        /// Instructions of that queue that were issued after the load.
        std::uint64_t younger;
    };

    void reset(architecture const& machine, std::size_t registers) {
        machine_ = &machine;
        issued_ = finished_ = {};
        flat_before_vmcnt_ = flat_before_lgkmcnt_ = 0;
        loads_.assign(registers, {});
    }

    std::optional<conflict> check(instruction const& next) const {
        if (issued_ == finished_) {
            return std::nullopt;
        }
        for (register_use const& use : next.reads) {
            for (int index = use.first; index < use.end(); ++index) {
                if (in_flight(loads_[index])) {
                    return conflict_at(index, false);
                }
            }
        }
        for (register_use const& use : next.writes) {
            for (int index = use.first; index < use.end(); ++index) {
                if (in_flight(loads_[index]) && !lands_after(loads_[index], next)) {
                    return conflict_at(index, true);
                }
            }
        }
        return std::nullopt;
    }

    void issue(instruction const& next) {
        std::uint64_t const ticket = ++issued_[at(next.waits_in)];
        std::uint64_t const lds_ticket = next.counts_as_lds ? ++issued_[at(queue::lds)] : 0;
        for (register_use const& use : next.writes) {
            std::fill_n(&loads_[use.first], use.count, load{ticket, lds_ticket, &next, next.waits_in});
        }
        wait(machine_->most_vmcnt, machine_->most_lgkmcnt);
    }

    void wait(int vmcnt, int lgkmcnt) {
        finish_all_but(queue::vector_memory, vmcnt);
        finish_all_but(queue::lds, lgkmcnt);
        if (vmcnt == 0) {
            flat_before_vmcnt_ = issued(queue::flat);
        }
        if (lgkmcnt == 0) {
            flat_before_lgkmcnt_ = issued(queue::flat);
            finish_all_but(queue::scalar_memory, 0);
        }
        finished_[at(queue::flat)] = std::min(flat_before_vmcnt_, flat_before_lgkmcnt_);
    }

    void finish_all_but(queue stream, std::uint64_t left) {
        finished_[at(stream)] = std::max(finished(stream), issued(stream) - std::min(left, issued(stream)));
    }

    /// The ticket of the queue's latest instruction. They count from 1.
    std::uint64_t issued(queue stream) const { return issued_[at(stream)]; }
    std::uint64_t finished(queue stream) const { return finished_[at(stream)]; }
    /// Flat instructions up to this ticket have finished with LDS.
    std::uint64_t flat_finished_with_lds() const { return flat_before_lgkmcnt_; }

private:
    struct load {
        std::uint64_t ticket = 0;
        std::uint64_t lds_ticket = 0;
        instruction const* by = nullptr;
        queue stream = queue::none;
    };

    static std::size_t at(queue stream) { return static_cast<std::size_t>(stream); }
    bool in_flight(load const& last) const {
        return last.ticket > finished(last.stream) || last.lds_ticket > finished(queue::lds);
    }

    /// A later load of an ordered queue lands later, so it may reuse the register. A flat one may come by either path.
    bool lands_after(load const& last, instruction const& next) const {
        bool const ordered = next.waits_in == queue::lds || (next.waits_in == queue::vector_memory &&
                                                             machine_->lands_loads_in_order() && !next.counts_as_lds);
        return ordered && last.stream == next.waits_in && last.lds_ticket <= finished(queue::lds);
    }

    conflict conflict_at(int index, bool overwrites) const {
        load const& last = loads_[index];
        return last.ticket > finished(last.stream)
                   ? conflict{index, last.by, overwrites, last.stream, issued(last.stream) - last.ticket}
                   : conflict{index, last.by, overwrites, queue::lds, issued(queue::lds) - last.lds_ticket};
    }

    architecture const* machine_ = nullptr;
    std::array<std::uint64_t, queue_count> issued_{};
    std::array<std::uint64_t, queue_count> finished_{};
    std::uint64_t flat_before_vmcnt_ = 0;
    std::uint64_t flat_before_lgkmcnt_ = 0;
    std::vector<load> loads_;
};

} // namespace kernelmill::emulator::detail
