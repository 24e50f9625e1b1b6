// A GEMM's schedule as text, such as "tile=256x256x64,waves=2x2,stages=2,policy=random:7".
#pragma once

#include <kernelmill/define/schedule.hpp>

#include <string>
#include <vector>

namespace kernelmill::detail {

/// Checks the form only; the generator judges the numbers. Case and spaces do not matter. What the text leaves out
/// stays as it is in `settings`.
KERNELMILL_INLINE schedule parse_gemm_schedule(std::string_view text, schedule settings = {});

/// `parse_gemm_schedule` reads it back. A tile or waves appear if both m and n have them.
KERNELMILL_INLINE std::string gemm_schedule_text(schedule const& settings);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/blas/schedule_text.ipp>
#endif
