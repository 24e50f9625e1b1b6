// One wave: its registers, its checks, and what instructions ask of it.
#pragma once

#include <kernelmill/emulator/checks/counters.hpp>
#include <kernelmill/emulator/checks/definedness.hpp>
#include <kernelmill/emulator/checks/errata.hpp>
#include <kernelmill/emulator/checks/hazards.hpp>
#include <kernelmill/emulator/checks/visibility.hpp>
#include <kernelmill/emulator/checks/wave32_hazards.hpp>
#include <kernelmill/emulator/machine/address_space.hpp>
#include <kernelmill/emulator/machine/architecture.hpp>
#include <kernelmill/emulator/machine/lds.hpp>

#include <map>
#include <set>

namespace kernelmill::emulator::detail {

class program;
struct lane_targets;

/// Is told of each instruction that a wave runs, and then of the memory that it touches.
class wave_observer {
public:
    virtual ~wave_observer() = default;
    virtual void on_instruction(int wave, instruction const& next) = 0;
    virtual void on_lds(lds_access const& access) = 0;
    virtual void on_vector_memory(int wave, lane_targets const& targets, int lane_bytes) = 0;
};

/// What the waves of a workgroup share.
struct wave_surroundings {
    program const& code;
    memory_map const& global;
    /// Where the object is loaded.
    std::uint64_t load_address;
    std::uint32_t scratch_bytes;
    bool tolerate_disputed;
    bool collects_findings;
    /// Takes a warning, or a finding that is collected.
    std::function<void(wave const&, fault const&, bool is_warning)> note;
    lds shared;
    /// What has been noted, by the instruction's address. A warning has no kind.
    std::set<std::pair<std::uint64_t, std::optional<finding_kind>>> noted;
    wave_observer* observer = nullptr;
    /// Null unless the kernel has atomics, by which workgroups could tell each other of their stores.
    store_history* history = nullptr;
    std::uint64_t workgroup = 0;
};

class wave {
public:
    enum class status : std::uint8_t { running, at_barrier, ended };

    wave(wave_surroundings& surroundings, int number) : around_(surroundings), number_(number) {}

    /// Leaves every register undefined.
    KERNELMILL_INLINE void start(std::uint64_t entry);
    KERNELMILL_INLINE void preset(int index, std::uint32_t value);
    KERNELMILL_INLINE void preset(int index, lane_row const& values);
    KERNELMILL_INLINE void step();

    int number() const { return number_; }
    std::uint64_t executed() const { return executed_; }
    /// The instruction that is running, or that ran last.
    instruction const& current() const { return *current_; }

    register_file registers;
    status state = status::running;

    // For instructions.

    std::uint64_t load_address() const { return around_.load_address; }
    wave_observer* observer() const { return around_.observer; }
    /// `address` counts from the start of the object.
    KERNELMILL_INLINE void jump(std::uint64_t address);
    KERNELMILL_INLINE void wait(int vmcnt, int lgkmcnt);
    /// Until at most `left` of the queue's instructions are unfinished.
    KERNELMILL_INLINE void wait(queue stream, int left);
    KERNELMILL_INLINE void wait_for_all();
    /// The two halves of a split barrier.
    KERNELMILL_INLINE void signal_barrier();
    KERNELMILL_INLINE void await_barrier();
    KERNELMILL_INLINE void dispute(fault const& found);
    KERNELMILL_INLINE void check_erratum(erratum const& met) const;

    KERNELMILL_INLINE transfer gather(operand const& source) const;
    KERNELMILL_INLINE void scatter(operand const& destination, transfer const& data, lane_mask lanes);
    /// `doubt` marks the bits that came from no allocation.
    KERNELMILL_INLINE void load_scalar(int index, std::uint32_t value, std::uint32_t doubt = 0);
    /// Throws if the first `bytes` of what was gathered from `source` are in doubt for this lane.
    KERNELMILL_INLINE void require_defined(operand const& source, transfer const& data, int lane, int bytes) const;

    /// Throws unless one allocation holds the range. A scalar access has no lane.
    [[gnu::always_inline]] std::byte* global_bytes(std::uint64_t address, std::uint64_t bytes,
                                                   std::optional<int> lane) {
        if (last_allocation_ == nullptr || !last_allocation_->holds(address, bytes)) [[unlikely]] {
            find_allocation(address, bytes, lane);
        }
        if (lane && !unwritten_words_.empty()) [[unlikely]] {
            require_written_back(address, bytes, lane, "this access goes past the scalar cache");
        }
        return last_allocation_->at(address);
    }
    /// A scalar store stays in the scalar cache until `write_back`. Until then, nothing else may need its bytes.
    void store_scalar(std::uint64_t address) { unwritten_words_[address] = current_; }
    void write_back() { unwritten_words_.clear(); }
    KERNELMILL_INLINE void require_written_back(std::uint64_t address, std::uint64_t bytes, std::optional<int> lane,
                                                std::string_view need) const;
    store_history* history() const { return around_.history; }
    /// These two need a history, and its lock. An atomic is both.
    KERNELMILL_INLINE void follow_global_load(lane_targets const& targets, bool coherent);
    KERNELMILL_INLINE void follow_global_store(lane_targets const& targets, bool coherent, bool atomic);
    /// A plain load of another workgroup's compare-and-swap is a guess, which one of this wave's own must check.
    KERNELMILL_INLINE void require_guesses_checked() const;
    KERNELMILL_INLINE void write_back_caches();
    KERNELMILL_INLINE void invalidate_caches();
    /// RDNA3's cache of a shader array, and that of a compute unit, which refills from it.
    KERNELMILL_INLINE void invalidate_gl1();
    KERNELMILL_INLINE void invalidate_gl0();
    KERNELMILL_INLINE wave_knowledge& settled_knowledge();

    bool is_allocated(std::uint64_t address) const { return around_.global.find(address, 1) != nullptr; }

    /// These check the access, and return the memory that `addresses` then index.
    KERNELMILL_INLINE tracked_bytes& access_lds(lds_access::kind use, lane_row const& addresses, lane_mask lanes,
                                                int bytes, transfer const* written = nullptr);
    KERNELMILL_INLINE tracked_bytes& access_scratch(lane_row& addresses, lane_mask lanes, int bytes);

private:
    KERNELMILL_INLINE void select_registers();
    KERNELMILL_INLINE void check_counters();
    KERNELMILL_INLINE void check_hazards();
    KERNELMILL_INLINE void require_defined(int index, lane_mask lanes, std::string_view purpose) const;
    KERNELMILL_INLINE void report_undefined(int index, std::optional<int> lane, std::string_view purpose) const;
    KERNELMILL_INLINE void find_allocation(std::uint64_t address, std::uint64_t bytes, std::optional<int> lane);
    KERNELMILL_INLINE void finish_lds_accesses();
    KERNELMILL_INLINE void require_visible(recorded_store const& store, bool coherent, int lane, std::uint64_t address);
    store_source source() const { return {around_.workgroup, number_, current_->waits_in}; }

    /// For a finding that the wave can run on from. Throws it, unless findings are collected.
    KERNELMILL_INLINE void report(fault const& found) const;
    /// Spares the wording of what a loop repeats.
    bool is_noted(std::optional<finding_kind> kind) const { return around_.noted.contains({current_->address, kind}); }
    KERNELMILL_INLINE void warn(fault const& found) const;
    /// Whether what only some sources ask for is a mere warning.
    KERNELMILL_INLINE bool is_lenient() const;

    wave_surroundings& around_;
    int number_;
    instruction const* current_ = nullptr;
    instruction const* next_ = nullptr;
    std::uint64_t executed_ = 0;
    counters counters_;
    hazards hazards_;
    wave32_hazards wave32_hazards_;
    entry_sequence entry_;
    bool has_interlocks_ = false;
    /// The bits of MODE that change which registers an instruction names.
    std::uint32_t selecting_bits_ = 0;
    definedness definedness_;
    tracked_bytes scratch_;
    wave_knowledge knowledge_;
    /// By address: the store.
    std::map<std::uint64_t, instruction const*> unwritten_words_;
    /// By address: the load.
    std::map<std::uint64_t, instruction const*> guesses_;
    allocation const* last_allocation_ = nullptr;
};

KERNELMILL_INLINE void require_aligned(std::uint64_t address, int alignment, std::optional<int> lane);

} // namespace kernelmill::emulator::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/emulator/checks/wave_visibility.ipp>
#include <kernelmill/emulator/machine/wave.ipp>
#endif
