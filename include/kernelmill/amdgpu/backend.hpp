// The AMD back end, as the walk over a staged graph sees it.
#pragma once

#include <kernelmill/amdgpu/memory.hpp>
#include <kernelmill/define/schedule.hpp>
#include <kernelmill/emit/machine.hpp>
#include <kernelmill/target/target.hpp>

namespace kernelmill::detail::amdgpu {

class backend final : public machine {
public:
    KERNELMILL_INLINE explicit backend(target_info const& target);

    KERNELMILL_INLINE void start_operation(std::string_view name) override;
    KERNELMILL_INLINE value compute(expr_node const& node, std::span<value const> operands, int depth) override;
    KERNELMILL_INLINE value load_argument(int index, int offset, value_type type, int depth) override;
    KERNELMILL_INLINE value allocate(value_type type, int bytes, bool accumulator) override;
    KERNELMILL_INLINE void move(value to, value from) override;
    /// The result may share registers with the elements, so it lasts only until one of them is written again.
    KERNELMILL_INLINE value gather(std::span<value const> elements) override;
    KERNELMILL_INLINE value open_window(value address, bool near) override;
    KERNELMILL_INLINE void advance_window(value window, value bytes) override;
    KERNELMILL_INLINE void load(value to, memory_access const& from) override;
    KERNELMILL_INLINE void store(value from, memory_access const& to) override;
    KERNELMILL_INLINE value begin_loop(value first, value end, int step) override;
    KERNELMILL_INLINE void end_loop() override;

    /// The waves of a workgroup meet, with their LDS accesses finished.
    KERNELMILL_INLINE void barrier();

    /// Call it once. Throws `error` if the kernel needs more registers than there are.
    KERNELMILL_INLINE kernel_text finish(kernel_frame const& frame, scheduling_policy policy, std::uint32_t seed);

    /// For the emitters of operations that `machine` leaves out: the innermost open block, and a value's registers.
    KERNELMILL_INLINE builder& innermost();
    KERNELMILL_INLINE operand registers_of(value held) const;

private:
    struct open_loop {
        std::size_t before;
        operand counter;
        operand first;
        operand end;
        int step;
    };

    KERNELMILL_INLINE builder& at_depth(int depth);
    KERNELMILL_INLINE value hold(element const& contents, int bytes);
    KERNELMILL_INLINE element element_of(value held) const;
    KERNELMILL_INLINE placed_access place(memory_access const& access, value data) const;

    target_info const& target_;
    builder out_;
    wave_inputs inputs_;
    table<id<holder_tag>, element> holders_;
    std::vector<open_loop> loops_;
    std::size_t last_block_ = 0;
    struct argument_chunk {
        operand registers;
        /// One bit for each word.
        unsigned loaded = 0;
    };
    /// By block and chunk of the arguments.
    std::unordered_map<std::uint64_t, argument_chunk> argument_chunks_;
};

} // namespace kernelmill::detail::amdgpu

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/amdgpu/backend.ipp>
#endif
