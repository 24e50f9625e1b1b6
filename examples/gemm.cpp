// The ready-made GEMM: D = relu(A B + bias), column-major as in BLAS.
#include <kernelmill/kernelmill.hpp>

#include <iostream>

namespace km = kernelmill;

int main() {
    km::device const device = km::open_device(km::allow_emulator);
    auto const a = device.upload(std::vector<float>{1, 4, 2, 5, 3, 6});    // the rows 1 2 3 and 4 5 6
    auto const b = device.upload(std::vector<float>{1, 0, -1, 10, 10, 0}); // two columns
    auto const bias = device.upload(std::vector<float>{1, 3});
    auto d = device.allocate<float>(4);

    km::gemm(device, {.m = 2, .n = 2, .k = 3, .activation = km::activation::relu},
             {.a = a, .b = b, .d = d, .bias = bias});

    std::vector<float> const result = device.download(d);
    std::cout << result[0] << ' ' << result[2] << '\n' << result[1] << ' ' << result[3] << '\n';
    return result == std::vector<float>{0, 1, 31, 93} ? 0 : 1;
}
