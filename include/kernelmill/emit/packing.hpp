// Codes of 4 and 6 bits, side by side in words and one to a register.
#pragma once

#include <kernelmill/emit/expression_walker.hpp>

namespace kernelmill::detail {

/// The u8 that holds the code of `bits` at place `at` of a run of them.
KERNELMILL_INLINE value unpacked_code(expression_walker& out, value run, int at, int bits);

/// The same, of a code that starts at `first_bit` of one byte and ends in another, which may be the same.
KERNELMILL_INLINE value code_in_bytes(expression_walker& out, value first, value last, value first_bit, int bits);

/// The words that hold `codes`, from the low bit up.
KERNELMILL_INLINE lean_vector<value> packed_words(expression_walker& out, std::span<value const> codes, int bits);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/emit/packing.ipp>
#endif
