// SwiGLU as one kernel: two contractions share a loop and the staging of x, and neither result reaches memory.
#include <kernelmill/kernelmill.hpp>

#include <cmath>
#include <cstdio>
#include <random>

namespace km = kernelmill;

constexpr km::dim<"token"> token;
constexpr km::dim<"hidden"> hidden;
constexpr km::dim<"feature"> feature;
constexpr auto x = km::tensor<"x", km::f16>(token, feature);
constexpr auto gate = km::tensor<"gate", km::f16>(hidden, feature);
constexpr auto up = km::tensor<"up", km::f16>(hidden, feature);
constexpr auto y = km::tensor<"y", km::f32>(token, hidden);

constexpr auto swiglu = km::kernel<"swiglu">(
    km::store(y, km::silu(km::contract<km::f32>(x, gate, feature)) * km::contract<km::f32>(x, up, feature)));

int main() {
    int const tokens = 50, width = 200, features = 328;
    std::mt19937 random(1);
    auto const draw = [&](int rows) {
        std::vector<km::f16> values(rows * features);
        for (km::f16& value : values) {
            value = km::f16{std::normal_distribution<float>(0, 0.25F)(random)};
        }
        return values;
    };
    std::vector<km::f16> const inputs = draw(tokens), gates = draw(width), ups = draw(width);

    km::device device = km::open_device(km::allow_emulator);
    auto X = device.upload(inputs), Gate = device.upload(gates), Up = device.upload(ups);
    auto Y = device.upload(std::vector(tokens * width, NAN));
    km::compile(swiglu, device)(x = km::view(X, {tokens, features}), gate = km::view(Gate, {width, features}),
                                up = km::view(Up, {width, features}), y = km::view(Y, {tokens, width}));
    std::vector<float> const result = device.download(Y);

    int wrong = 0;
    for (int at = 0; at < tokens * width; ++at) {
        double gated = 0, plain = 0;
        for (int step = 0; step < features; ++step) {
            double const input = inputs[at / width * features + step];
            gated += input * gates[at % width * features + step];
            plain += input * ups[at % width * features + step];
        }
        wrong += std::abs(result[at] - gated / (1 + std::exp(-gated)) * plain) < 1e-4 ? 0 : 1;
    }
    std::printf("%s: %d of %zu results are wrong\n", device.name().c_str(), wrong, result.size());
    return wrong == 0 ? 0 : 1;
}
