// What a linked AMD code object holds, read with LLVM and checked, as plain data.
#pragma once

#include <kernelmill/toolchain/metadata.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace kernelmill::detail {

/// The fields of a kernel descriptor (LLVM's AMDGPU guide, "Kernel Descriptor").
struct kernel_descriptor {
    std::uint64_t address = 0;
    std::uint64_t entry = 0;
    std::uint32_t lds_bytes = 0;
    std::uint32_t scratch_bytes = 0;
    bool dynamic_stack = false;
    bool wave32 = false;
    /// On RDNA: a workgroup's waves may run on both compute units of a workgroup processor.
    bool wgp_mode = false;
    int scalar_registers = 0;
    /// VGPRs and AGPRs together; AGPRs start at `accumulator_offset`.
    int vector_registers = 0;
    int accumulator_offset = 0;
    /// The first value of the MODE register.
    std::uint32_t mode = 0;

    // What the first scalar registers hold, in this order.
    bool private_segment_buffer = false;
    bool dispatch_pointer = false;
    bool queue_pointer = false;
    bool argument_pointer = false;
    bool dispatch_id = false;
    bool flat_scratch = false;
    bool private_segment_size = false;
    int preloaded_dwords = 0;
    int first_preloaded_dword = 0;
    /// The count of all of the above; the rest follow it.
    int user_registers = 0;
    std::array<bool, 3> workgroup_id{};
    bool workgroup_info = false;
    bool scratch_wave_offset = false;

    int work_item_dimensions = 1;
};

struct object_kernel : kernel_metadata {
    kernel_descriptor descriptor;
};

/// Addresses count from where the object is loaded.
struct object_file {
    struct segment {
        std::uint64_t address = 0;
        std::vector<std::byte> contents;
        bool executable = false;
    };
    /// The 8 bytes at `address` are to hold the loaded address of `target`.
    struct relocation {
        std::uint64_t address = 0;
        std::uint64_t target = 0;
    };

    std::string processor;
    /// It may run with XNACK, under which a page fault replays memory instructions.
    bool may_replay = false;
    std::uint64_t loaded_bytes = 0;
    std::vector<segment> segments;
    std::vector<relocation> relocations;
    std::vector<object_kernel> kernels;
    /// From each label "km.op.<text>", its address and text.
    std::map<std::uint64_t, std::string> operations;

    /// From `address` to the end of its segment; empty if there is none.
    KERNELMILL_INLINE std::span<std::byte const> contents_from(std::uint64_t address, bool executable) const;
};

/// Throws `error` if the bytes are truncated, corrupt or not a linked code object of version 4 or later.
KERNELMILL_INLINE object_file read_object_file(std::span<std::byte const> bytes);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/toolchain/object_file.ipp>
#endif
