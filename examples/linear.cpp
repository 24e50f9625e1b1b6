// A fused linear layer, y = relu(x w^T + bias), on a GPU or else the emulator.
#include <kernelmill/kernelmill.hpp>

#include <cstdio>

namespace km = kernelmill;

constexpr km::dim<"m"> m;
constexpr km::dim<"n"> n;
constexpr km::dim<"k"> k;
constexpr auto x = km::tensor<"x", km::bf16>(m, k); // the last dimension is contiguous
constexpr auto w = km::tensor<"w", km::bf16>(n, k);
constexpr auto bias = km::tensor<"bias", km::f32>(n);
constexpr auto y = km::tensor<"y", km::bf16>(m, n);

constexpr auto linear =
    km::kernel<"linear">(km::store(y, km::cast<km::bf16>(km::relu(km::contract<km::f32>(x, w, k) + bias))));

int main() {
    int const rows = 100, cols = 300, depth = 500;
    km::device device = km::open_device(km::allow_emulator);
    auto X = device.upload(std::vector(rows * depth, km::bf16{0.5f})); // a km::buffer, from any contiguous range
    auto W = device.upload(std::vector(cols * depth, km::bf16{2.0f}));
    auto Bias = device.upload(std::vector(cols, 1.0f)); // km::f32 is float
    auto Y = device.allocate<km::bf16>(rows * cols);

    auto run = km::compile(linear, device);
    run(x = km::view(X, {rows, depth}), w = km::view(W, {cols, depth}), bias = km::view(Bias, {cols}),
        y = km::view(Y, {rows, cols}));
    std::vector<km::bf16> result = device.download(Y);

    std::string assembly = km::generate(linear, km::target::gfx942).text(); // needs no device and no LLVM

    float const expected = km::bf16{depth * 0.5f * 2.0f + 1.0f};
    int wrong = 0;
    for (float const element : result) {
        wrong += element != expected ? 1 : 0;
    }
    std::printf("%s: %d of %zu results are wrong; the assembly for gfx942 has %zu bytes\n", device.name().c_str(),
                wrong, result.size(), assembly.size());
    return wrong == 0 ? 0 : 1;
}
