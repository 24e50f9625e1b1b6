// Runs a fused GEMM and the ready-made attention or, built with nothing to run them on, generates the first.
#include <kernelmill/kernelmill.hpp>
#include <kernelmill/kernels/attention.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>

namespace km = kernelmill;

constexpr km::dim<"m"> m;
constexpr km::dim<"n"> n;
constexpr km::dim<"k"> k;
constexpr auto x = km::tensor<"x", km::bf16>(m, k);
constexpr auto w = km::tensor<"w", km::bf16>(n, k);
constexpr auto y = km::tensor<"y", km::f32>(m, n);
constexpr auto layer = km::kernel<"layer">(km::store(y, km::relu(km::contract<km::f32>(x, w, k) - 1)));

int main() {
#ifdef KERNELMILL_HAS_LLVM
    km::device const device = km::open_device(km::allow_emulator);
    auto const X = device.upload(std::vector(40 * 72, km::bf16{0.5f}));
    auto const W = device.upload(std::vector(24 * 72, km::bf16{4.0f}));
    auto Y = device.upload(std::vector(40 * 24, -1.0f));
    km::compile(layer, device)(x = km::view(X, {40, 72}), w = km::view(W, {24, 72}), y = km::view(Y, {40, 24}));
    // All 16 keys get the same score, so each result is the mean of equal values.
    auto out = device.upload(std::vector(40 * 64, -1.0f));
    km::attention(device, {.q = km::view(X, {1, 40, 1, 64}),
                           .k = km::view(X, {1, 16, 1, 64}),
                           .v = km::view(W, {1, 16, 1, 64}),
                           .out = km::view(out, {1, 40, 1, 64})});
    bool const right = device.download(Y) == std::vector(40 * 24, 143.0f) &&
                       std::ranges::all_of(device.download(out), [](float mean) { return std::abs(mean - 4) < 0.05f; });
    std::printf("%s on %s\n", right ? "right" : "WRONG", device.name().c_str());
    return right ? 0 : 1;
#else
    std::printf("generated %zu bytes of assembly\n", km::generate(layer, km::target::gfx942).text().size());
#endif
}
