// A linear layer on weights in the format of weight_format.hpp, checked against the host.
#include "weight_format.hpp"

#include <kernelmill/kernelmill.hpp>

#include <cmath>
#include <cstdio>
#include <random>

struct block {
    km::f16 scale, least;
    std::uint8_t codes[16]{};
};

int main() {
    int const n = 96, k = 512;
    std::mt19937 random(1);
    std::uniform_real_distribution<float> between(-1, 1);
    std::vector<block> blocks(n * k / 32);
    for (block& next : blocks) {
        next = {km::f16{between(random) / 8}, km::f16{between(random)}};
        std::ranges::generate(next.codes, random);
    }
    std::vector<km::f16> x(k);
    std::ranges::generate(x, [&] { return km::f16{between(random)}; });

    km::device device = km::open_device(km::allow_emulator);
    km::packed_weights w = km::pack_weights(device, q4_1_planes(std::as_bytes(std::span(blocks)), n, k));
    auto X = device.upload(x);
    auto Y = device.upload(std::vector(n, NAN));
    km::linear(device, {.x = km::view(X, {1, k}), .w = w, .y = km::view(Y, {1, n})});
    std::vector<float> const y = device.download(Y);

    int wrong = 0;
    for (int row = 0; row < n; ++row) {
        double sum = 0;
        for (int at = 0; at < k; ++at) {
            block const& own = blocks[(row * k + at) / 32];
            sum += x[at] * (own.scale * static_cast<float>(own.codes[at % 16] >> at % 32 / 16 * 4 & 15) + own.least);
        }
        wrong += std::abs(y[row] - sum) < 0.02 ? 0 : 1;
    }
    std::printf("%s: %d of %d results are wrong\n", device.name().c_str(), wrong, n);
    return wrong == 0 ? 0 : 1;
}
