// Whether two strided views share a byte. Blocks of one matrix interleave without doing so.
#pragma once

#include <kernelmill/generate/call.hpp>

namespace kernelmill::detail {

/// From its first element to its last, of a view that `check_call` accepts; 0 if it is empty.
KERNELMILL_INLINE std::int64_t spanned_elements(tensor_argument const& tensor);

/// The same memory as a plain view whose elements take `bytes_of(type)`: whole panels of swizzled scales, and whole
/// bytes of packed elements. `check_call` accepts the view.
KERNELMILL_INLINE tensor_argument footprint(tensor_argument tensor, element_type type);

enum class overlap : std::uint8_t { none, certain, undecided };

/// Neither view is empty, and `check_call` accepts both. The question is NP-complete, so the search may give up.
KERNELMILL_INLINE overlap find_overlap(tensor_argument const& first, int first_element_bytes,
                                       tensor_argument const& second, int second_element_bytes);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/runtime/memory/overlap.ipp>
#endif
