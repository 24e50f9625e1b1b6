// Whether two strided views share a byte. Blocks of one matrix interleave without doing so.
#pragma once

#include <kernelmill/generate/call.hpp>

namespace kernelmill::detail {

/// From its first byte to one past its last; 0 if it is empty. Throws if no address space is that large.
KERNELMILL_INLINE std::int64_t spanned_bytes(std::string_view name, tensor_argument const& tensor, int element_bytes);

enum class overlap : std::uint8_t { none, certain, undecided };

/// Neither view is empty, and `spanned_bytes` accepts both. The question is NP-complete, so the search may give up.
KERNELMILL_INLINE overlap find_overlap(tensor_argument const& first, int first_element_bytes,
                                       tensor_argument const& second, int second_element_bytes);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/runtime/overlap.ipp>
#endif
