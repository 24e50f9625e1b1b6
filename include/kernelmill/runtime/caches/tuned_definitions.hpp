// How a tuned schedule is found for a call of a definition, and how much of it that call takes.
#pragma once

#include <kernelmill/runtime/arguments.hpp>
#include <kernelmill/runtime/caches/tuned_schedules.hpp>

namespace kernelmill::detail {

using problem_parts = bounded_vector<problem_part, most_tensors>;

/// What a tuned schedule is kept under: the views of a call that has passed its checks, in the definition's order.
KERNELMILL_INLINE problem_parts parts_of(definition const& source, std::span<argument const> arguments);

/// Without what would change the result of a tile program, for a call that gave no schedule.
KERNELMILL_INLINE schedule keeping_result(definition const& source, schedule tuned);

/// Those whose tiles show in the result.
KERNELMILL_INLINE dimension_set binding_tiles(definition const& source);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/runtime/caches/tuned_definitions.ipp>
#endif
