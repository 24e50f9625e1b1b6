// Generated assembly to a code object, with its instructions handed straight to LLVM's encoder.
//
// LLVM's parser takes about 10 microseconds for an instruction, and its opcodes' numbers and operand lists are private
// and change between versions. So the parser resolves the mnemonic of each form of instruction once in a process, and
// every instruction is that form's MCInst with its own registers and numbers.
#pragma once

#include <kernelmill/support/config.hpp>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace kernelmill::detail {

/// Puts the bytes of instructions in their place. Labels, directives and branches stay, and so does a form that LLVM
/// does not decode to what it encodes. Thread-safe.
KERNELMILL_INLINE std::string encode_instructions(std::string_view generated, std::string_view processor);

/// What `assemble` gives, for text that the generator has printed.
KERNELMILL_INLINE std::vector<std::byte> assemble_generated(std::string_view generated, std::string_view processor);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/toolchain/encoder.ipp>
#endif
