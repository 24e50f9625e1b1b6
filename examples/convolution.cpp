// The convolution of convolution.hpp, with 3 x 3 taps, checked against the host.
#include "convolution.hpp"

#include <kernelmill/kernelmill.hpp>

#include <cmath>
#include <cstdio>
#include <random>

namespace km = kernelmill;

int main() {
    int const images = 2, rows = 4, columns = 21, channels = 40, filters = 24;
    std::mt19937 random(1);
    auto const drawn = [&](std::size_t count) {
        std::vector<km::bf16> values(count);
        std::ranges::generate(values, [&] { return km::bf16{std::uniform_real_distribution(-1.0, 1.0)(random)}; });
        return values;
    };
    auto const x = drawn(std::size_t{images} * rows * columns * channels),
               w = drawn(std::size_t{filters} * 9 * channels);

    km::device device = km::open_device(km::allow_emulator);
    auto X = device.upload(x);
    auto W = device.upload(w);
    auto Y = device.upload(std::vector(images * rows * columns * filters, km::bf16{NAN}));
    km::compile(convolution::kernel, device)(convolution::x = km::view(X, {images, rows, columns, channels}),
                                             convolution::w = km::view(W, {filters, 3, 3, channels}),
                                             convolution::y = km::view(Y, {images * rows * columns, filters}),
                                             convolution::padding = 1);
    std::vector<km::bf16> const y = device.download(Y);

    int wrong = 0;
    for (int at = 0; at < std::ssize(y); ++at) {
        int const pixel = at / filters;
        double sum = 0;
        for (int step = 0; step < 9 * channels; ++step) {
            int const row = pixel / columns % rows + step / channels / 3 - 1,
                      column = pixel % columns + step / channels % 3 - 1;
            if (row >= 0 && row < rows && column >= 0 && column < columns) {
                sum += x[((pixel / columns / rows * rows + row) * columns + column) * channels + step % channels] *
                       w[at % filters * 9 * channels + step];
            }
        }
        wrong += std::abs(y[at] - sum) <= 1e-3 + std::abs(sum) / 256 ? 0 : 1;
    }
    std::printf("%s: %d of %zu results are wrong\n", device.name().c_str(), wrong, y.size());
    return wrong == 0 ? 0 : 1;
}
