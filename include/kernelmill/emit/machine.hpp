// What the walk over a staged graph asks of a back end. Operations that only some kernels or targets have, such as
// multiplies, are left out: a back end's visitor handles those, so that other kernels do not link their code.
#pragma once

#include <kernelmill/define/statement_kind.hpp>
#include <kernelmill/emit/kernel_frame.hpp>
#include <kernelmill/expr/kinds.hpp>
#include <kernelmill/expr/pool.hpp>
#include <kernelmill/graph/kinds/staging.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
namespace kernelmill::detail {

/// Part or all of something that a back end holds: a group of consecutive 32-bit registers, a constant, a mask or a
/// window.
struct value {
    id<struct holder_tag> holder;
    value_type type = value_type::u32;
    /// The part, in bytes. A value of 8 or 16 bits may lie anywhere in a register, and says nothing of the rest.
    int offset = 0;
    int bytes = 4;

    constexpr explicit operator bool() const { return static_cast<bool>(holder); }
    constexpr value part(int at, int length) const { return {holder, type, offset + at, length}; }
    /// The same registers, read as another type of at most 32 bits.
    constexpr value as(value_type other) const { return {holder, other, offset, bytes}; }
    constexpr bool operator==(value const&) const = default;
};

/// An `accumulator` is multiplied into. So is a `mixed` one, but other instructions work on it just as often.
enum class register_use : std::uint8_t { any, accumulator, mixed };

enum class memory_space : std::uint8_t { global, lds };

/// Accesses to different regions need no order, but for one case: tensors may share memory, so a global store stays
/// after every earlier global load.
struct memory_region {
    static constexpr int any_slot = -1;

    memory_space space = memory_space::global;
    /// The tensor, or the ring and its slot.
    std::uint32_t object = 0;
    int slot = any_slot;
    /// Of LDS: a bit for each slot that it overlaps and that copies fill in the background.
    std::uint32_t copies = 0;
};

/// 1, 2, 4, 8 or 16 bytes for each lane, aligned to their size, or three words, at window + offset + constant.
struct memory_access {
    memory_region region;
    /// None for LDS.
    value window;
    /// u32 for LDS and for a near window, else u64. It may be uniform or constant.
    value offset;
    /// Below the target's span for this space.
    std::uint32_t constant = 0;
    /// If there is one, a lane where it is false loads zero and stores nothing. It may be uniform. A near window has
    /// none: there such a lane has `masked_offset`.
    value guard;
    /// The kernel does not store to this tensor.
    bool read_only = false;
    /// If not 0, it is a transposing access to LDS, of elements of so many bits.
    int transposed_bits = 0;
    /// See `index_plan`.
    bool in_blocks = false;
};

struct barrier_request {
    /// Those that meet: the first so many of the workgroup.
    int work_items = 0;
    /// Their earlier global accesses are complete and visible to each other too, not just those to LDS.
    bool global = false;
    /// LDS that was written before it is next read by wgmma.
    bool for_multiplies = false;
    op::matrix_turn turn = op::matrix_turn::none;
    /// See `op::barrier`.
    std::optional<int> copies_left = {};
};

/// Instructions go to the end of the innermost open block. The kernel's own block has depth 0, and each `begin_` opens
/// one more. Where a function takes a depth, its instructions go to the end of that block, ahead of those open in it.
class machine {
public:
    machine() = default;
    machine(machine const&) = delete;
    machine& operator=(machine const&) = delete;
    virtual ~machine() = default;

    /// Names the operation that the next instructions come from: letters and underscores, in static storage.
    virtual void start_operation(std::string_view name) = 0;

    /// `node` has one of `ex::machine_kinds`. Operands are any mix of constant, uniform and per-lane. The result is
    /// never written again. An operand of a float operation may be part of an accumulator.
    virtual value compute(expr_node const& node, std::span<value const> operands, int depth) = 0;
    /// An `add`, `subtract`, `multiply` or `multiply_add` of words that each hold two of the target's `paired_floats`.
    /// It rounds once.
    virtual value compute_pair(expr_kind kind, value_type type, std::span<value const> words) = 0;
    /// Loads a kernel argument, which is uniform. A narrow one lies at the start of four bytes; a boolean is 0 or 1.
    virtual value load_argument(int index, int offset, value_type type, int depth) = 0;

    /// Per-lane registers that may be written many times.
    virtual value allocate(value_type type, int bytes, register_use purpose) = 0;
    /// A home for one uniform value. Lanes that differ write it only in the block in which they came to differ, if it
    /// was allocated there.
    virtual value allocate_uniform(value_type type) = 0;
    /// A copy of a uniform u32, wherever it is, that is never written again.
    virtual value freeze_uniform(value uniform) = 0;
    /// Copies one element to allocated registers.
    virtual void move(value to, value from) = 0;
    /// Elements of one type, side by side in consecutive per-lane registers. Only a matrix instruction's operand has
    /// more than `widest_access_bytes`.
    virtual value gather(std::span<value const> elements) = 0;

    /// Of two lanes that differ in `lane_bit`, the lower trades its `far` for the upper's `near`. Returns false, and
    /// does nothing, if no instruction does that.
    virtual bool swap_lanes(value& /*near*/, value& /*far*/, int /*lane_bit*/) { return false; }

    /// A uniform u64 address that accesses are relative to. `near` only where the target masks by offset.
    virtual value open_window(value address, bool near) = 0;
    /// Moves a window, in place, by a uniform u64.
    virtual void advance_window(value window, value bytes) = 0;
    /// `to` is all of a group from `allocate`, or whole words of one.
    virtual void load(value to, memory_access const& from) = 0;
    /// `from` comes from `gather` or is part of a group from `allocate`, aligned to its size.
    virtual void store(value from, memory_access const& to) = 0;
    /// Atomically, for the whole device, and with no order: one integer of 32 or 64 bits, or an f32 that is added. The
    /// window is not near.
    virtual void update_atomically(update how, value with, memory_access const& to) = 0;
    /// 4, 8 or 16 bytes of a read-only tensor, with a uniform offset and guard. Its parts are elements.
    virtual value load_uniform(value_type type, int bytes, memory_access const& from) = 0;
    /// One uniform element of 4 or 8 bytes, with a uniform offset and guard.
    virtual void store_uniform(value from, memory_access const& to) = 0;

    /// Atomically adds a u32 to the one at a uniform address, and returns what that was, in a per-lane register. If it
    /// `synchronizes`, it releases before and acquires after, for the whole device.
    virtual value add_to_counter(value address, value added, bool synchronizes) = 0;

    /// Opens `for (counter = first; counter < end; counter += step)` over uniform u32s, and returns the counter.
    virtual value begin_loop(value first, value end, int step) = 0;
    /// What follows the loop that has just begun goes on with its next trip, so the loop may start on that trip.
    virtual void allow_head_start() {}
    virtual void end_loop() = 0;
    virtual void begin_branch(value condition, bool lanes_differ) = 0;
    virtual void end_branch() = 0;
    /// Opens `do { } while (condition)`. If lanes differ, each leaves when its own condition is false.
    virtual void begin_repeat(bool lanes_differ) = 0;
    virtual void end_repeat(value condition) = 0;
    /// With `in_order`, the scheduler keeps the block whole and in its emitted order.
    virtual void begin_block(bool in_order) = 0;
    virtual void end_block() = 0;

    /// Nothing is scheduled across it.
    virtual void ordering_point() = 0;
    /// Every earlier access of the wave is finished.
    virtual void wait_for_all() = 0;
    virtual void barrier(barrier_request const& request) = 0;
    /// Stops the kernel if `failed` is true in a live lane, in the way that the back end's options say.
    virtual void check(value failed, std::string_view name) = 0;
};

/// A check's name as it stands in code. A byte that could mean something there is '%' and two hexadecimal digits.
inline std::string escaped_check_name(std::string_view name) {
    std::string escaped;
    for (char const letter : name) {
        bool const plain = letter >= ' ' && letter <= '~' && std::string_view{"%\"\\@"}.find(letter) == name.npos;
        escaped += plain ? std::string{letter} : formatted("%{:02X}", unsigned{static_cast<unsigned char>(letter)});
    }
    return escaped;
}

} // namespace kernelmill::detail
