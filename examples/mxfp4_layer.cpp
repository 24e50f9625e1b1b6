// Quantises a 4096 x 4096 layer and its input to MXFP4, runs it, and compares the result with that of bf16.
// It runs on a gfx950 GPU, or else on an emulated one.
#include <kernelmill/kernelmill.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <random>

namespace km = kernelmill;

constexpr km::dim<"m"> m;
constexpr km::dim<"n"> n;
constexpr km::dim<"k"> k;
constexpr auto x = km::tensor<"x", km::e2m1>(m, k);
constexpr auto w = km::tensor<"w", km::e2m1>(n, k);
constexpr auto x_scales = km::tensor<"x_scales", km::e8m0>(m, km::blocks<32>(k));
constexpr auto w_scales = km::tensor<"w_scales", km::e8m0>(n, km::blocks<32>(k));
constexpr auto y = km::tensor<"y", km::f32>(m, n);

constexpr auto linear =
    km::kernel<"linear">(km::store(y, km::contract<km::f32>(km::scaled(x, x_scales), km::scaled(w, w_scales), k)));

constexpr int tokens = 16;
constexpr int outputs = 4096;
constexpr int inputs = 4096;

km::device open_gfx950() {
    km::device const first = km::open_device(km::allow_emulator);
    return first.target() == km::target::gfx950 ? first : km::open_device("emulator:gfx950");
}

std::vector<float> normal_values(int count, float deviation, unsigned seed) {
    std::mt19937 random(seed);
    std::normal_distribution normal(0.0F, deviation);
    std::vector<float> values(count);
    std::ranges::generate(values, [&] { return normal(random); });
    return values;
}

std::vector<float> run_in_mxfp4(km::device const& device, km::microscaled<km::e2m1> const& xs,
                                km::microscaled<km::e2m1> const& ws) {
    auto const x_buffers = device.upload(xs);
    auto const w_buffers = device.upload(ws);
    auto y_buffer = device.upload(std::vector(tokens * outputs, NAN));
    km::compile(linear, device)(x = km::view(x_buffers.elements, {tokens, inputs}),
                                x_scales = km::view(x_buffers.scales, {tokens, inputs / 32}),
                                w = km::view(w_buffers.elements, {outputs, inputs}),
                                w_scales = km::view(w_buffers.scales, {outputs, inputs / 32}),
                                y = km::view(y_buffer, {tokens, outputs}));
    return device.download(y_buffer);
}

std::vector<float> run_in_bf16(km::device const& device, std::vector<float> const& xs, std::vector<float> const& ws) {
    auto const x_buffer = device.upload(std::vector<km::bf16>(xs.begin(), xs.end()));
    auto const w_buffer = device.upload(std::vector<km::bf16>(ws.begin(), ws.end()));
    auto y_buffer = device.upload(std::vector(tokens * outputs, NAN));
    km::gemm(device, {.m = outputs, .n = tokens, .k = inputs, .transpose_a = true},
             {.a = w_buffer, .b = x_buffer, .d = y_buffer});
    return device.download(y_buffer);
}

std::vector<float> first_token_on_host(km::microscaled<km::e2m1> const& xs, km::microscaled<km::e2m1> const& ws) {
    std::vector<float> results(outputs);
    for (int output = 0; output < outputs; ++output) {
        double sum = 0;
        for (int input = 0; input < inputs; ++input) {
            sum += xs[input] * ws[output * inputs + input];
        }
        results[output] = static_cast<float>(sum);
    }
    return results;
}

/// The root mean square of the differences, over that of `wanted`.
double relative_error(std::vector<float> const& found, std::vector<float> const& wanted) {
    double errors = 0;
    double sizes = 0;
    for (std::size_t at = 0; at < wanted.size(); ++at) {
        errors += std::pow(found[at] - wanted[at], 2);
        sizes += std::pow(wanted[at], 2);
    }
    return std::sqrt(errors / sizes);
}

int main() try {
    km::device const device = open_gfx950();
    std::vector<float> const xs = normal_values(tokens * inputs, 1, 1);
    std::vector<float> const ws = normal_values(outputs * inputs, 0.02F, 2);
    auto const small_xs = km::quantize<km::e2m1>(xs);
    auto const small_ws = km::quantize<km::e2m1>(ws);

    std::vector<float> const result = run_in_mxfp4(device, small_xs, small_ws);
    double const against_bf16 = relative_error(result, run_in_bf16(device, xs, ws));
    double const against_host = relative_error(result, first_token_on_host(small_xs, small_ws));
    std::cout << fmt::format(
                     "device   {} ({})\nlayer    {} x {} on {} tokens; its weights take {} bytes, and {} in bf16\n",
                     device.name(), device.description(), inputs, outputs, tokens,
                     small_ws.elements.size() + small_ws.scales.size(), 2 * ws.size())
              << fmt::format("error    {:.1f}% against bf16, as a root mean square\n", 100 * against_bf16)
              << fmt::format("checked  one token against the host's sums of the same MXFP4 values: {:.1e}\n",
                             against_host);
    return against_host < 1e-5 && against_bf16 < 0.2 ? 0 : 1;
} catch (std::exception const& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
}
