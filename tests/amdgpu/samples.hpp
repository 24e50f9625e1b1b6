// Whole generated kernels, of many kinds, for the tests that inspect or damage their code.
#pragma once

#include <kernelmill/emulator/code_object.hpp>
#include <kernelmill/runtime/executable.hpp>

#include <array>
#include <string>
#include <vector>

namespace kernelmill::test {

enum class placement : std::uint8_t { aligned, misaligned, far };
enum class formula : std::uint8_t { product, fused_product, element_wise };

struct sample_kernel {
    target gpu{};
    formula computes = formula::product;
    element_type type = element_type::f16;
    /// As in BLAS.
    std::string_view transposes = "TN";
    placement lies = placement::aligned;
    /// Along m, n and k. Where there is a 0, the library chooses.
    std::array<int, 3> tile{};
    std::array<int, 2> waves{};
    int stages = 0;
    scheduling_policy policy = scheduling_policy::latency;
    std::uint32_t seed = 0;
    /// Of the scales of both operands; 0 for none.
    int block = 0;
    bool swizzled = false;
    code_options options;

    std::string name() const;
    /// For one workgroup, on zeroed tensors in `memory`.
    detail::launch_plan plan(emulator::memory& memory, int depth) const;
    program generate() const;
};

/// Small kernels. Any few neighbours differ in everything; the list is the same each time.
std::vector<sample_kernel> small_samples(int count);

/// Small kernels that between them have each target's other types, scales and data paths.
std::vector<sample_kernel> format_samples();

} // namespace kernelmill::test
