// A kernel's instructions, each decoded and bound when a wave first reaches it. Shared by all threads.
#pragma once

#include <kernelmill/emulator/machine/binding.hpp>
#include <kernelmill/support/fork.hpp>

#include <map>
#include <mutex>
#include <tuple>

namespace kernelmill::emulator::detail {

using kernelmill::detail::object_file;
using kernelmill::detail::object_kernel;

/// What moves an instruction's operands to other registers.
struct register_selection {
    /// Under s_set_gpr_idx_on, or for s_movrel and v_movrel.
    std::uint32_t m0 = 0;
    /// gfx1250's bits 9:8 of the vector registers, two for the destination and for each source.
    std::uint32_t upper_bits = 0;

    auto operator<=>(register_selection const&) const = default;
};

class program {
public:
    program(object_file const& object, object_kernel const& kernel, architecture const& machine)
        : object_(object), kernel_(kernel), machine_(machine) {}

    object_file const& object() const { return object_; }
    object_kernel const& kernel() const { return kernel_; }
    architecture const& machine() const { return machine_; }

    /// What cannot be decoded or run becomes an instruction that says so when it is reached.
    KERNELMILL_INLINE instruction const& selected(std::uint64_t address, register_selection const& selection) const;
    instruction const& at(std::uint64_t address) const { return selected(address, {}); }

    /// As `at`, but takes no lock if `cache` already holds the answer.
    instruction const& at(std::uint64_t address, std::atomic<instruction const*>& cache) const {
        instruction const* known = cache.load(std::memory_order_acquire);
        if (known == nullptr || known->address != address) {
            known = &at(address);
            cache.store(known, std::memory_order_release);
        }
        return *known;
    }

    /// Whether any instruction from the kernel's entry up to the next kernel's is an atomic on global memory.
    KERNELMILL_INLINE bool has_atomics() const;
    /// Whether one wave's invalidation serves its whole workgroup. Only RDNA3's WGP mode is told apart.
    bool waves_share_caches() const { return machine_.family != generation::rdna3 || !kernel_.descriptor.wgp_mode; }

    /// For messages about an instruction other than the one that they are reported at.
    KERNELMILL_INLINE std::string cite(instruction const& other) const;
    std::string name_of(int register_index) const { return register_name(register_index, kernel_.descriptor, vgprs()); }
    std::int64_t offset_of(instruction const& one) const {
        return static_cast<std::int64_t>(one.address - kernel_.descriptor.entry);
    }
    KERNELMILL_INLINE std::string operation_of(instruction const& one) const;

private:
    KERNELMILL_INLINE void bind(instruction& made, register_selection const& selection) const;
    /// The next kernel's entry, or the end of the code.
    KERNELMILL_INLINE std::uint64_t end() const;
    KERNELMILL_INLINE bool names_agprs() const;
    /// A kernel that names no AGPR may use all its vector registers as VGPRs, wherever its descriptor starts the AGPRs.
    KERNELMILL_INLINE int vgprs() const;

    object_file const& object_;
    object_kernel const& kernel_;
    architecture const& machine_;
    mutable std::once_flag scanned_;
    mutable bool has_atomics_ = false;
    mutable std::once_flag divided_;
    mutable int vgprs_ = 0;
    mutable kernelmill::detail::brief_mutex mutex_;
    mutable std::optional<kernelmill::detail::decoder> decoder_;
    mutable std::map<std::pair<std::uint64_t, register_selection>, instruction> instructions_;
};

} // namespace kernelmill::emulator::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/emulator/machine/program.ipp>
#endif
