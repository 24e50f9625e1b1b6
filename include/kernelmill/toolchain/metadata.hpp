// The kernels that a code object's MessagePack note describes (LLVM's AMDGPU guide, "Code Object V3 and Above").
#pragma once

#include <kernelmill/support/config.hpp>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kernelmill::detail {

struct argument_metadata {
    std::string name;
    /// Such as "global_buffer", "by_value" or "hidden_block_count_x".
    std::string kind;
    std::uint32_t offset = 0;
    std::uint32_t size = 0;

    bool hidden() const { return kind.starts_with("hidden_"); }
};

struct kernel_metadata {
    std::string name;
    /// Of its descriptor.
    std::string symbol;
    std::vector<argument_metadata> arguments;
    std::uint32_t argument_bytes = 0;
    std::uint32_t largest_workgroup = 0;
    /// Three sizes, or none.
    std::vector<std::uint32_t> required_workgroup;
};

/// Throws `error` if the note is malformed.
KERNELMILL_INLINE std::vector<kernel_metadata> read_metadata(std::string_view note);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/toolchain/metadata.ipp>
#endif
