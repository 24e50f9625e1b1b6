// The user's own operands of an attention: what a kernel reads of them, and the arguments that a call makes of them.
#pragma once

#include <kernelmill/define/building/dynamic.hpp>
#include <kernelmill/runtime/arguments.hpp>
#include <kernelmill/support/config.hpp>

#include <optional>
#include <string>
#include <vector>

namespace kernelmill::detail {

inline constexpr std::size_t most_extras = 8;

struct extra_use {
    std::string name;
    element_type type{};
    /// None for a number.
    std::optional<std::size_t> axes;
};

/// A kernel with the extra operands that it reads, in the order of their numbers.
struct authored_kernel {
    dynamic kernel;
    std::vector<extra_use> extras;
};

/// The kernel takes each view as one row that spans it, with its extents and strides as scalars. So a view has any
/// count of axes, and takes just one of the kernel's dimensions.
KERNELMILL_INLINE dynamic::value read_extra(authored_kernel& written, extra_use const& use,
                                            std::vector<dynamic::value> const& indices);

/// Throws for one that is missing, or that is not what the kernel reads.
KERNELMILL_INLINE void bind_extras(std::span<extra_use const> uses, std::span<argument const> given,
                                   std::vector<argument>& arguments);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/kernels/attention/extras.ipp>
#endif
