// Appends instructions to machine code, and moves their operands to where the encodings can reach them.
#pragma once

#include <kernelmill/amdgpu/code/code.hpp>

#include <optional>
#include <span>
#include <unordered_map>

namespace kernelmill::detail::amdgpu {

/// What surrounds the instructions of a block.
struct block_setting {
    /// Names the innermost construct around it in which lanes differ. With 0, all lanes are on.
    std::uint32_t divergence = 0;
    bool in_order = false;
    /// It is kept apart from the block before only while instructions are still arriving.
    bool continues = false;
};

class builder {
public:
    KERNELMILL_INLINE explicit builder(generation isa);

    generation_info const& isa() const { return *code_.isa; }
    bool has(opcode const& op) const { return op.is_in(isa()); }
    KERNELMILL_INLINE void start_operation(std::string_view name);
    std::string_view operation() const { return code_.operations.back(); }

    /// Instructions go to the end of the current block.
    std::size_t current_block() const { return current_; }
    void go_to(std::size_t block_index) { current_ = block_index; }
    KERNELMILL_INLINE std::size_t add_block(block_setting setting = {});
    block_setting setting() const { return settings_[current_]; }
    void mark_continued_loop() { code_.blocks[current_].continued = true; }
    void mark_early_copies() { code_.blocks[current_].early_copies = true; }
    KERNELMILL_INLINE void branch(opcode const& op, std::size_t target);

    KERNELMILL_INLINE operand fresh(storage file, int count = 1, bool rewritten = false);
    operand fresh_mask() { return fresh(storage::scalar, isa().lanes() / 32); }
    KERNELMILL_INLINE operand delivered_in(storage file, int first_register, int count);
    KERNELMILL_INLINE bool is_rewritten(operand run) const;
    /// An SGPR that holds the constant: a recent one, if there is any.
    KERNELMILL_INLINE operand constant_in_scalar(operand number);
    /// The instruction that made a word, if that was lately in this block and its sources still hold what they did.
    KERNELMILL_INLINE std::optional<instruction> maker_of(operand word) const;
    /// The result of such an instruction with these sources; else none.
    KERNELMILL_INLINE operand recent_result(opcode const& op, operand first, operand second = {}) const;

    /// Whether an instruction can name this part of a group.
    bool is_aligned(operand run) const {
        return (run.index - code_.groups[code_.group_of[run.index]].cells.index) % alignment_of(run) == 0;
    }

    /// Takes the operands as they are. The reference lasts until the next instruction.
    KERNELMILL_INLINE instruction& append(opcode const& op, operand result, std::array<operand, 3> sources = {});
    /// These take any operands, and return the result.
    KERNELMILL_INLINE operand scalar_into(operand result, opcode const& op, operand first, operand second = {});
    KERNELMILL_INLINE operand vector_into(operand result, opcode const& op, std::array<operand, 3> sources);
    KERNELMILL_INLINE operand scalar(opcode const& op, operand first, operand second = {});
    KERNELMILL_INLINE operand vector(opcode const& op, operand first, operand second = {}, operand third = {});

    /// Sets SCC to whether a mask holds any live lane. Its other bits may be anything.
    KERNELMILL_INLINE void test_live_lanes(operand mask);

    /// These take one word. What goes to an SGPR must be uniform.
    KERNELMILL_INLINE void copy(operand to, operand from);
    KERNELMILL_INLINE operand in_vector(operand word);
    /// In an SGPR, or a constant.
    KERNELMILL_INLINE operand in_scalar(operand word);
    /// The word as it is now, where nothing changes it.
    KERNELMILL_INLINE operand frozen(operand word);

    /// The words in consecutive registers of `file`. One that has a group to itself is renamed, not copied.
    KERNELMILL_INLINE operand join(storage file, std::span<operand const> words);

    /// Takes the LDS reads that fill a group out of the block, so that `put_back` can have them run later. It takes
    /// none unless only other reads and the computing of new values have followed them.
    KERNELMILL_INLINE lean_vector<instruction> take_reads_of(operand group);
    KERNELMILL_INLINE void put_back(std::span<instruction const> taken);

    /// Ends the program.
    KERNELMILL_INLINE machine_code finish();

private:
    KERNELMILL_INLINE std::optional<instruction> find_recent(auto const& is_wanted) const;
    KERNELMILL_INLINE operand renamed(operand run) const;
    KERNELMILL_INLINE operand as_tuple(std::span<operand const> words) const;
    KERNELMILL_INLINE bool can_rename(storage file, operand word) const;
    KERNELMILL_INLINE void limit_constant_bus(std::array<operand, 3>& sources, operand mask);
    KERNELMILL_INLINE void join_continued_blocks();

    machine_code code_;
    lean_vector<block_setting> settings_{1};
    /// By cell: the divergence in which it was made. A write in any other keeps the lanes that are off.
    lean_vector<std::uint32_t> made_in_{0, 0, 0};
    std::size_t current_ = 0;
    /// By cell: the cell that stands for it.
    lean_vector<std::uint32_t> new_names_{0, 1, 2};
    /// By block and uniform word: its copy in a VGPR.
    std::unordered_map<std::uint64_t, operand> broadcasts_;
};

} // namespace kernelmill::detail::amdgpu

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/amdgpu/selection/builder.ipp>
#endif
