// The library, header-only, in two translation units that share a device.
#include "second_unit.hpp"

#include <cstdio>

namespace km = kernelmill;

int main() {
    km::device const device = km::open_device(km::allow_emulator);
    auto const a = count_from(device, 1);
    auto const b = count_from(device, 5);
    auto d = count_from(device, 0);
    km::gemm(device, {.m = 2, .n = 2, .k = 2}, {.a = a, .b = b, .d = d});
    std::vector<float> const result = device.download(d);
    std::printf("%g %g %g %g\n", result[0], result[1], result[2], result[3]);
    return result == std::vector<float>{23, 34, 31, 46} ? 0 : 1;
}
