// gfx11 and gfx12 renamed most instructions and kept what they do. The families know them by gfx9's names.
#pragma once

#include <kernelmill/emulator/machine/binding.hpp>

namespace kernelmill::emulator::detail {

/// Changes the mnemonic, and writes out operands that those leave implied. `text` stays as it is.
KERNELMILL_INLINE void respell_as_gfx9(decoded_instruction& decoded);

} // namespace kernelmill::emulator::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/emulator/instructions/wave32_names.ipp>
#endif
