// An instruction, decoded once: what it does, and what the checks need to know about it.
#pragma once

#include <kernelmill/emulator/finding.hpp>
#include <kernelmill/emulator/machine/registers.hpp>
#include <kernelmill/toolchain/decoder.hpp>

#include <atomic>
#include <functional>
#include <optional>
#include <string>

namespace kernelmill::emulator::detail {

class wave;
using kernelmill::detail::register_half;

/// A finding where it arises. The workgroup catches it and adds where that was.
struct fault {
    finding_kind kind;
    std::string message;
    std::optional<int> lane;
    std::optional<std::uint64_t> address;
};

[[noreturn]] inline void raise_fault(fault found) { throw std::move(found); }

enum class unit : std::uint8_t { control, scalar, scalar_memory, vector, matrix, vector_memory, lds };

/// The streams whose instructions finish after they issue.
/// From gfx11 on, `vector_memory` has only the loads. gfx1250 also counts, as `translation`, those whose addresses may
/// still fault.
enum class queue : std::uint8_t { none, vector_memory, lds, scalar_memory, flat, stores, async, tensor, translation };
inline constexpr std::size_t queue_count = 9;

/// What sets an instruction apart in the table of wait states.
enum class trait : std::uint8_t {
    plain,
    transcendental,
    dot,
    divide_fmas,
    double_fma,
    lane_access,
    lane_swap,
    core_matrix,   ///< "XDL": on the matrix core
    single_matrix, ///< "SGEMM": f32 operands
    double_matrix, ///< "DGEMM"
};

/// Why a register is read.
enum class role : std::uint8_t {
    source,
    accumulator,
    lane_bits, ///< a carry or a condition for each lane
    lane_select,
    kept,     ///< a destination, part of which survives
    steering, ///< an address or a condition: it must be defined
    store_data,
};

struct register_use {
    int first;
    int count;
    role purpose = role::source;
    /// Of an operand such as v1.h.
    register_half half = register_half::both;

    int end() const { return first + count; }
};

/// A known bug of the processor.
struct erratum {
    /// Empty if there is none.
    std::string_view what;
    /// Compilers that are still in use do not avoid it, and no source says that it always strikes.
    bool disputed = false;
};

struct instruction {
    std::string text;
    std::string mnemonic;
    /// From the start of the loaded object.
    std::uint64_t address = 0;
    int size = 4;
    /// The low half of its first dword.
    std::uint16_t immediate = 0;

    std::vector<register_use> reads;
    std::vector<register_use> writes;

    /// One of these is set. `compute` depends on the registers in `reads` alone, and changes those in `writes`.
    std::function<void(register_file&)> compute;
    std::function<void(wave&)> perform;

    unit runs_on = unit::control;
    queue waits_in = queue::none;
    /// From gfx11 on, a flat instruction also takes its turn among the LDS instructions.
    bool counts_as_lds = false;
    trait special = trait::plain;
    bool shifts_lanes = false;
    bool writes_part = false;
    /// Indexes registers by M0.
    bool relative = false;
    /// For MFMA: its passes of four cycles. For WMMA: how many other vector instructions can issue while it runs.
    int passes = 0;
    /// The immediate of s_wait_alu, which gfx11 calls s_waitcnt_depctr.
    std::uint16_t alu_counts = 0xffff;
    /// How many wait states it counts as.
    int wait_states = 1;
    /// For how many wait states its accumulator or store data must stay as it is.
    int holds_for = 0;
    bool hold_is_disputed = false;
    erratum meets;

    /// Filled in as they are first reached.
    mutable std::atomic<instruction const*> following{nullptr};
    mutable std::atomic<instruction const*> last_target{nullptr};

    bool is_vector_alu() const { return runs_on == unit::vector || runs_on == unit::matrix; }
    bool is_packed_f32() const { return mnemonic.starts_with("v_pk_") && mnemonic.ends_with("_f32"); }
};

} // namespace kernelmill::emulator::detail
