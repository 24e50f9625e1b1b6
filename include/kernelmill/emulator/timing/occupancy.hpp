// How many workgroups of a kernel a CDNA compute unit holds, by each of its resources (as LLVM's AMDGPUBaseInfo has
// it).
#pragma once

#include <kernelmill/emulator/timing/constants.hpp>

#include <algorithm>
#include <array>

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

constexpr std::array<occupancy_limit, 4> occupancy_limits(processor_timing const& processor, int lds_bytes,
                                                          kernel_needs const& needs) {
    constexpr int wave_slots = 8;
    constexpr int simd_vector_registers = 512;
    constexpr int simd_scalar_registers = 800;
    auto const fitting = [](int whole, int each, int granule) {
        return whole / std::max((each + granule - 1) / granule * granule, 1);
    };
    auto const by_waves = [&](int on_each_simd) { return on_each_simd * simd_count / needs.waves; };
    return {{
        {"wave slots", by_waves(wave_slots)},
        {"vector registers", by_waves(fitting(simd_vector_registers, needs.vector_registers, 8))},
        {"LDS", fitting(lds_bytes, needs.lds_bytes, processor.lds_granule)},
        {"scalar registers", by_waves(fitting(simd_scalar_registers, needs.scalar_registers, 1))},
    }};
}

constexpr int fitting_workgroups(std::array<occupancy_limit, 4> const& limits) {
    return std::ranges::min(limits, {}, &occupancy_limit::workgroups).workgroups;
}

} // namespace kernelmill::emulator::detail
