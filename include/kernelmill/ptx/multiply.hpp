// Multiplies on Hopper: wgmma from LDS, or multiply-adds from registers.
#pragma once

#include <kernelmill/emit/emitter.hpp>
#include <kernelmill/ptx/backend.hpp>

namespace kernelmill::detail::ptx {

KERNELMILL_INLINE void emit_wgmma(emitter& out, backend& target, op::start_multiply const& product);
KERNELMILL_INLINE void emit_multiply_adds(emitter& out, backend& target, op::multiply_fragments const& product);

} // namespace kernelmill::detail::ptx

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/ptx/multiply.ipp>
#endif
