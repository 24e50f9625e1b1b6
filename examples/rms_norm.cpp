// RMSNorm of bf16 activations, computed in f32 and written in place, checked against the host.
#include <kernelmill/kernelmill.hpp>

#include <cmath>
#include <cstdio>
#include <random>

namespace km = kernelmill;

constexpr km::dim<"token"> token;
constexpr km::dim<"feature"> feature;
constexpr auto x = km::tensor<"x", km::bf16>(token, feature);
constexpr auto gain = km::tensor<"gain", km::f32>(feature);
constexpr auto per_feature = km::scalar<"per_feature", km::f32>();

constexpr auto wide = km::cast<km::f32>(x);
constexpr auto scale = km::rsqrt(km::sum(wide * wide, feature) * per_feature + 1e-5);
constexpr auto rms_norm = km::kernel<"rms_norm">(km::store(x, km::cast<km::bf16>(wide * scale * gain)));

int main() {
    int const tokens = 10, features = 4096;
    std::mt19937 random(1);
    std::normal_distribution<float> normal;
    std::vector<km::bf16> before(tokens * features);
    std::vector<float> gains(features);
    for (int at = 0; at < tokens * features; ++at) {
        before[at] = km::bf16{normal(random) * 7};
        gains[at % features] = normal(random);
    }

    km::device device = km::open_device(km::allow_emulator);
    auto X = device.upload(before);
    auto Gain = device.upload(gains);
    km::compile(rms_norm, device)(x = km::view(X, {tokens, features}), gain = km::view(Gain, {features}),
                                  per_feature = 1.0F / features);
    std::vector<km::bf16> const after = device.download(X);

    int wrong = 0;
    for (int first = 0; first < tokens * features; first += features) {
        double squares = 0;
        for (int at = first; at < first + features; ++at) {
            squares += std::pow(float{before[at]}, 2);
        }
        for (int at = first; at < first + features; ++at) {
            double const expected = before[at] / std::sqrt(squares / features + 1e-5) * gains[at - first];
            wrong += std::abs(after[at] - expected) <= std::abs(expected) / 255 ? 0 : 1;
        }
    }
    std::printf("%s: %d of %zu results are wrong\n", device.name().c_str(), wrong, after.size());
    return wrong == 0 ? 0 : 1;
}
