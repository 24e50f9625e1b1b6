// How many workgroups of a kernel a compute unit holds, by each of its resources (as LLVM's AMDGPUBaseInfo has it).
#pragma once

#include <kernelmill/emulator/machine/architecture.hpp>
#include <kernelmill/emulator/timing/constants.hpp>

#include <algorithm>
#include <array>
#include <span>

namespace kernelmill::emulator::detail {

struct kernel_needs {
    int waves = 0;
    /// VGPRs and AGPRs together.
    int vector_registers = 0;
    int scalar_registers = 0;
    int lds_bytes = 0;
};

struct occupancy_limit {
    std::string_view resource;
    int workgroups = 0;
};

constexpr int fitting_shares(int whole, int each, int granule) {
    return whole / std::max((each + granule - 1) / granule * granule, 1);
}

/// For CDNA.
constexpr std::array<occupancy_limit, 4> occupancy_limits(processor_timing const& processor, int lds_bytes,
                                                          kernel_needs const& needs) {
    constexpr int wave_slots = 8;
    constexpr int simd_vector_registers = 512;
    constexpr int simd_scalar_registers = 800;
    auto const by_waves = [&](int on_each_simd) { return on_each_simd * simd_count / needs.waves; };
    return {{
        {"wave slots", by_waves(wave_slots)},
        {"vector registers", by_waves(fitting_shares(simd_vector_registers, needs.vector_registers, 8))},
        {"LDS", fitting_shares(lds_bytes, needs.lds_bytes, processor.lds_granule)},
        {"scalar registers", by_waves(fitting_shares(simd_scalar_registers, needs.scalar_registers, 1))},
    }};
}

/// For RDNA in wave32, where SGPRs set no limit. In WGP mode the unit is a workgroup processor: two compute units.
constexpr std::array<occupancy_limit, 3> occupancy_limits(architecture const& machine, bool wgp_mode,
                                                          kernel_needs const& needs) {
    constexpr int wave_slots = 16;
    // Mesa's ac_gpu_info.c. The descriptor counts in smaller steps.
    constexpr int lds_granule = 1024;
    int const units = wgp_mode ? 2 : 1;
    auto const by_waves = [&](int on_each_simd) {
        return on_each_simd * machine.workgroup_simds(wgp_mode) / needs.waves;
    };
    return {{
        {"wave slots", by_waves(wave_slots)},
        {"vector registers",
         by_waves(fitting_shares(machine.simd_registers, needs.vector_registers, machine.register_granule))},
        {"LDS", fitting_shares(units * static_cast<int>(machine.lds_bytes), needs.lds_bytes, lds_granule)},
    }};
}

constexpr int fitting_workgroups(std::span<occupancy_limit const> limits) {
    return std::ranges::min(limits, {}, &occupancy_limit::workgroups).workgroups;
}

} // namespace kernelmill::emulator::detail
