// Takes a tiled graph through the remaining passes and its target's back end. A program that defines
// KERNELMILL_WITHOUT_AMDGPU or KERNELMILL_WITHOUT_PTX, in all its units, has none of that back end's code.
#pragma once

#include <kernelmill/generate/generator.hpp>
#include <kernelmill/generate/package.hpp>
#include <kernelmill/passes/pipeline.hpp>

#ifndef KERNELMILL_WITHOUT_AMDGPU
#include <kernelmill/amdgpu/emit_kernel.hpp>
#endif
#ifndef KERNELMILL_WITHOUT_PTX
#include <kernelmill/ptx/emit_kernel.hpp>
#endif

namespace kernelmill::detail {

template <class Expressions = ex::machine_kinds, pipeline_set Pipelines = all_pipelines, class Kinds, class Properties>
program generate_from_tiled(graph<Kinds, Properties> tiled) {
    target_info const& gpu = *tiled.data->gpu;
#ifndef KERNELMILL_WITHOUT_AMDGPU
    if constexpr ((Pipelines & amdgpu_pipeline) != 0) {
        if (pipeline_of(gpu) == amdgpu_pipeline) {
            auto const staged = stage_kernel<amdgpu::capabilities>(std::move(tiled));
            return package_program(*staged.data, amdgpu::emit_kernel(staged, amdgpu::emit_expression<Expressions>));
        }
    }
#endif
#ifndef KERNELMILL_WITHOUT_PTX
    [[maybe_unused]] auto const to_ptx = [](auto const& staged) {
        return package_program(*staged.data, ptx::emit_kernel(staged, ptx::write_expression<Expressions>));
    };
    if constexpr ((Pipelines & hopper_pipeline) != 0) {
        if (pipeline_of(gpu) == hopper_pipeline) {
            return to_ptx(stage_kernel<ptx::hopper_capabilities>(std::move(tiled)));
        }
    }
    if constexpr ((Pipelines & mma_pipeline) != 0) {
        if (pipeline_of(gpu) == mma_pipeline) {
            return to_ptx(stage_kernel<ptx::mma_capabilities>(std::move(tiled)));
        }
    }
#endif
    fail("this program cannot generate code for {}, as it was built with KERNELMILL_WITHOUT_{}", gpu.name,
         gpu.isa == instruction_set::ptx ? "PTX" : "AMDGPU");
}

} // namespace kernelmill::detail
