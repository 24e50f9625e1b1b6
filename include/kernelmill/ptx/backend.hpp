// Writes PTX on virtual registers. NVIDIA's assembler schedules it and allocates the real ones.
#pragma once

#include <kernelmill/define/options.hpp>
#include <kernelmill/emit/machine.hpp>
#include <kernelmill/support/lean_vector.hpp>
#include <kernelmill/target/target.hpp>

#include <string>
namespace kernelmill::detail::ptx {

/// For instructions that only move bits.
constexpr std::string_view bits_suffix(value_type type) {
    return type == value_type::boolean ? "pred" : bits_of(type) == 64 ? "b64" : "b32";
}

/// What the assembler is told of a kernel's launches.
struct launch_bounds {
    bool limits_work_items = true;
    /// The workgroups that must fit on a compute unit, or 0.
    int on_unit = 0;
    /// 0 leaves its size to each launch.
    int cluster = 1;
};

/// A narrow value lies somewhere in a 32-bit register, as on AMD.
class backend;

template <class Kinds = ex::machine_kinds>
void write_expression(backend& out, target_info const& gpu, expr_node const& node, std::span<value const> operands,
                      value result, int depth);

using expression_selector = decltype(&write_expression<>);

#ifdef KERNELMILL_SEPARATE_COMPILATION
extern template void write_expression<>(backend&, target_info const&, expr_node const&, std::span<value const>, value,
                                        int);
#endif

class backend final : public machine {
public:
    explicit backend(target_info const& gpu, code_options const& options = {},
                     expression_selector select = write_expression<>)
        : gpu_(gpu), options_(options), select_(select) {}

    bool is_dependent() const { return gpu_.dependent_launches && options_.dependent_launch; }
    /// The suffix of a load from memory that the kernel does not write. The PTX ISA allows .nc only if nothing writes
    /// there while the kernel lives, and a dependent launch lives beside the one before it.
    std::string_view read_only_suffix() const { return is_dependent() ? "" : ".nc"; }

    KERNELMILL_INLINE void start_operation(std::string_view name) override;
    KERNELMILL_INLINE value compute(expr_node const& node, std::span<value const> operands, int depth) override;
    KERNELMILL_INLINE value compute_pair(expr_kind kind, value_type type, std::span<value const> words) override;
    KERNELMILL_INLINE value load_argument(int index, int offset, value_type type, int depth) override;
    KERNELMILL_INLINE value allocate(value_type type, int bytes, register_use purpose) override;
    KERNELMILL_INLINE value allocate_uniform(value_type type) override;
    KERNELMILL_INLINE value freeze_uniform(value uniform) override;
    KERNELMILL_INLINE void move(value to, value from) override;
    KERNELMILL_INLINE value gather(std::span<value const> elements) override;
    KERNELMILL_INLINE value open_window(value address, bool near) override;
    KERNELMILL_INLINE void advance_window(value window, value bytes) override;
    KERNELMILL_INLINE void load(value to, memory_access const& from) override;
    KERNELMILL_INLINE void store(value from, memory_access const& to) override;
    KERNELMILL_INLINE void update_atomically(update how, value with, memory_access const& to) override;
    KERNELMILL_INLINE value load_uniform(value_type type, int bytes, memory_access const& from) override;
    KERNELMILL_INLINE void store_uniform(value from, memory_access const& to) override;
    KERNELMILL_INLINE value add_to_counter(value address, value added, bool synchronizes) override;
    KERNELMILL_INLINE value begin_loop(value first, value end, int step) override;
    KERNELMILL_INLINE void end_loop() override;
    KERNELMILL_INLINE void begin_branch(value condition, bool lanes_differ) override;
    KERNELMILL_INLINE void end_branch() override;
    KERNELMILL_INLINE void begin_repeat(bool lanes_differ) override;
    KERNELMILL_INLINE void end_repeat(value condition) override;
    KERNELMILL_INLINE void begin_block(bool in_order) override;
    KERNELMILL_INLINE void end_block() override;
    KERNELMILL_INLINE void ordering_point() override;
    KERNELMILL_INLINE void wait_for_all() override;
    KERNELMILL_INLINE void barrier(barrier_request const& request) override;
    KERNELMILL_INLINE void check(value failed, std::string_view name) override;

    /// Opens a block that only the threads with a true `condition` run. The others do not wait for them after it.
    KERNELMILL_INLINE void begin_branch(value condition);

    /// True in one thread of each warp, always the same. The assembler then knows that what it guards is uniform.
    KERNELMILL_INLINE value elect();
    /// PTX has no directive for this, but the assembler moves nothing across an event for the performance monitor,
    /// which does nothing else.
    void scheduling_fence() { line("pmevent 0;"); }
    KERNELMILL_INLINE kernel_text finish(kernel_frame const& frame, launch_bounds bounds = {}) const;

    /// Adds an instruction to the innermost block.
    template <class... Arguments>
    void line(format_text<Arguments...> format, Arguments const&... arguments) {
        line_at(depth(), format, arguments...);
    }

    template <class... Arguments>
    void line_at(int depth, format_text<Arguments...> format, Arguments const&... arguments) {
        write(depth, unchecked(format), format_arguments<sizeof...(Arguments)>{{argument_of(arguments)...}});
    }

    int depth() const { return static_cast<int>(blocks_.size()) - 1; }
    value fresh(value_type type) { return allocate(type, bytes_of(type), register_use::any); }
    std::string fresh_half() { return formatted("%h{}", halves_++); }
    std::uint64_t constant_of(value which) const { return holders_[which.holder].bits; }
    /// The register that holds a value, or its constant.
    KERNELMILL_INLINE std::string text(value which) const;
    /// What goes before an instruction that runs only where `guard` holds; nothing if there is none.
    std::string guarded_by(value guard) const { return guard ? '@' + text(guard) + ' ' : ""; }
    /// A word that starts with a narrow value.
    KERNELMILL_INLINE std::string at_start_of_word(value which, int depth);
    /// A 16-bit register with the value.
    KERNELMILL_INLINE std::string half_of(value which, int depth);
    /// Notes that a narrow float is an f32 rounded, so that `gather` can round two with one instruction.
    KERNELMILL_INLINE void note_rounding(value narrow, value wide, int depth);
    /// As the operand of an instruction that moves them all.
    KERNELMILL_INLINE std::string registers_of(value group) const;
    KERNELMILL_INLINE bool lanes_may_differ(int depth) const;
    KERNELMILL_INLINE std::string add_label();
    /// The address of a byte of the workgroup's LDS.
    KERNELMILL_INLINE std::string lds_address(value offset);
    KERNELMILL_INLINE std::string address_of(memory_access const& access);
    static std::string parameter(int index) { return formatted("argument{}", index); }

private:
    struct holder {
        /// The first of its registers, which count up.
        int first = 0;
        bool is_constant = false;
        std::uint64_t bits = 0;
        /// Several narrow values lie in one of its registers.
        bool packed = false;
        value rounded_from;
    };

    struct block {
        std::string text;
        std::string_view operation;
        /// What ends it.
        std::string closing;
        /// Of a repeat: where it starts.
        std::string top;
        bool lanes_differ = false;
    };

    KERNELMILL_INLINE void write(int depth, fmt::string_view format, fmt::format_args arguments);
    KERNELMILL_INLINE void close_block();
    KERNELMILL_INLINE void gather_pair(value word, value low, value high);

    target_info const& gpu_;
    code_options options_;
    expression_selector select_;
    table<id<holder_tag>, holder> holders_;
    lean_vector<block> blocks_ = lean_vector<block>(1);
    std::string_view operation_;
    int predicates_ = 0;
    int halves_ = 0;
    int words_ = 0;
    int longs_ = 0;
    int labels_ = 0;
};

} // namespace kernelmill::detail::ptx

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/ptx/backend.ipp>
#include <kernelmill/ptx/control_flow.ipp>
#include <kernelmill/ptx/expressions.ipp>
#include <kernelmill/ptx/memory.ipp>
#endif
