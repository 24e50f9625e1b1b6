// How code that is not a template reaches the generator for one set of kinds.
#pragma once

#include <kernelmill/generate/program.hpp>
#include <kernelmill/graph/hooks.hpp>

namespace kernelmill::detail {

/// Targets with the same capabilities share the passes after tiling, and a back end.
using pipeline_set = unsigned;
inline constexpr pipeline_set amdgpu_pipeline = 1;
inline constexpr pipeline_set hopper_pipeline = 2;
inline constexpr pipeline_set mma_pipeline = 4;
inline constexpr pipeline_set all_pipelines = 7;

constexpr pipeline_set pipeline_of(target_info const& gpu) {
    return gpu.isa == instruction_set::amdgpu ? amdgpu_pipeline
           : gpu.has_arrival_barriers()       ? hopper_pipeline
                                              : mma_pipeline;
}

/// An instantiation of `generate_program`.
using program_generator = program (*)(definition const&, target, code_key const&, pass_observer const&);

} // namespace kernelmill::detail
