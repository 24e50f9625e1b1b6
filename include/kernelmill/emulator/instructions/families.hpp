// The families of instructions. Each function binds the instruction and returns true if it is one of its own.
#pragma once

#include <kernelmill/emulator/machine/binding.hpp>

namespace kernelmill::emulator::detail {

KERNELMILL_INLINE bool bind_wave32_control(binding const& bound);
KERNELMILL_INLINE bool bind_control(binding const& bound);
KERNELMILL_INLINE bool bind_scalar_memory(binding const& bound);
KERNELMILL_INLINE bool bind_scalar_alu(binding const& bound);
KERNELMILL_INLINE bool bind_cross_lane(binding const& bound);
KERNELMILL_INLINE bool bind_block_conversion(binding const& bound);
KERNELMILL_INLINE bool bind_matrix(binding const& bound);
KERNELMILL_INLINE bool bind_wave_matrix(binding const& bound);
KERNELMILL_INLINE bool bind_vector_alu(binding const& bound);
KERNELMILL_INLINE bool bind_vector_memory(binding const& bound);
KERNELMILL_INLINE bool bind_data_share(binding const& bound);
KERNELMILL_INLINE bool bind_tensor_mover(binding const& bound);

} // namespace kernelmill::emulator::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/emulator/instructions/block_conversion.ipp>
#include <kernelmill/emulator/instructions/control.ipp>
#include <kernelmill/emulator/instructions/cross_lane.ipp>
#include <kernelmill/emulator/instructions/data_share.ipp>
#include <kernelmill/emulator/instructions/matrix.ipp>
#include <kernelmill/emulator/instructions/scalar_alu.ipp>
#include <kernelmill/emulator/instructions/scalar_memory.ipp>
#include <kernelmill/emulator/instructions/tensor_mover.ipp>
#include <kernelmill/emulator/instructions/vector_alu.ipp>
#include <kernelmill/emulator/instructions/vector_memory.ipp>
#include <kernelmill/emulator/instructions/wave32_control.ipp>
#include <kernelmill/emulator/instructions/wave_matrix.ipp>
#endif
