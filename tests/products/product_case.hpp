// One product of two matrices of any types, with its schedule, run against an exact result from the host.
#pragma once

#include <kernelmill/define/schedule.hpp>
#include <kernelmill/generate/program.hpp>
#include <kernelmill/runtime/device.hpp>

#include <string>

namespace kernelmill::test {

struct factor_case {
    element_type type = element_type::bf16;
    /// k is not the contiguous dimension.
    bool across = false;
    /// Elements added to each row, beyond what whole bytes need.
    int padding = 0;
    bool scaled = false;
    bool scales_across = false;
    bool swizzled = false;
    /// Its values are multiplied by 2 to this power.
    int power = 0;
    /// So many of the last bits of each value in memory are random, and the product is to ignore them.
    int noise_bits = 0;
};

enum class product_form : std::uint8_t { tensors, tile_loop, counted_loop };

struct product_case {
    factor_case a;
    factor_case b = a;
    int block = 32;
    int m = 32;
    int n = 32;
    int k = 256;
    int batch = 1;
    product_form form = product_form::tensors;
    schedule wanted;
    std::uint32_t seed = 0;

    std::string name() const;
    /// Checks the result, and returns the code. Every sum is exact, in whatever order it is taken. Operands end where
    /// their buffers do, their padding is NaN where the type has one, and the output starts out poisoned.
    program check_on(device const& where) const;
    /// The code for operands that have no scales and no padding. It needs no device.
    program generate_for(target gpu) const;
};

schedule tiled(int m, int n, int k, int waves_m = 1, int waves_n = 1);

} // namespace kernelmill::test
