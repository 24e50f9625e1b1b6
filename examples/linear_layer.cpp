// A fused linear layer, y = relu(x w^T + bias), at the size of Llama 3 8B's output projection on 128 tokens.
// It runs on a GPU or else the emulator, checks every result, and writes the generated code to the current directory.
#include <kernelmill/kernelmill.hpp>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <numeric>
#include <random>

namespace km = kernelmill;

constexpr km::dim<"m"> m;
constexpr km::dim<"n"> n;
constexpr km::dim<"k"> k;
constexpr auto x = km::tensor<"x", km::bf16>(m, k);
constexpr auto w = km::tensor<"w", km::bf16>(n, k);
constexpr auto bias = km::tensor<"bias", km::f32>(n);
constexpr auto y = km::tensor<"y", km::bf16>(m, n);

constexpr auto linear =
    km::kernel<"linear">(km::store(y, km::cast<km::bf16>(km::relu(km::contract<km::f32>(x, w, k) + bias))));

constexpr int tokens = 128;
constexpr int outputs = 4096;
constexpr int inputs = 4096;

// Multiples of 1/8 up to 1: every sum of their products is exact in f32, in any order, so results must match exactly.
template <class T>
std::vector<T> random_values(int count, unsigned seed) {
    std::mt19937 random(seed);
    std::uniform_int_distribution eighths(-8, 8);
    std::vector<T> values(count);
    std::ranges::generate(values, [&] { return T(eighths(random) / 8.0); });
    return values;
}

int count_wrong(std::vector<km::bf16> const& xs, std::vector<km::bf16> const& ws, std::vector<float> const& biases,
                std::vector<km::bf16> const& ys) {
    std::vector<float> const wide(xs.begin(), xs.end());
    int wrong = 0;
    for (int output = 0; output < outputs; ++output) {
        std::vector<float> const weights(ws.begin() + output * inputs, ws.begin() + (output + 1) * inputs);
        for (int token = 0; token < tokens; ++token) {
            float const sum =
                std::transform_reduce(weights.begin(), weights.end(), &wide[token * inputs], biases[output]);
            wrong += ys[token * outputs + output] != km::bf16{std::max(sum, 0.0F)} ? 1 : 0;
        }
    }
    return wrong;
}

int main(int count, char** arguments) try {
    km::device const device = count > 1 ? km::open_device(arguments[1]) : km::open_device(km::allow_emulator);
    std::cout << "device      " << device.name() << " (" << device.description() << ")\n"
              << "layer       " << inputs << " x " << outputs << " on " << tokens << " tokens, bf16\n";

    auto const xs = random_values<km::bf16>(tokens * inputs, 1);
    auto const ws = random_values<km::bf16>(outputs * inputs, 2);
    auto const biases = random_values<float>(outputs, 3);
    auto const x_buffer = device.upload(xs);
    auto const w_buffer = device.upload(ws);
    auto const bias_buffer = device.upload(biases);
    auto y_buffer = device.upload(std::vector(tokens * outputs, km::bf16{NAN}));

    auto const run = km::compile(linear, device);
    auto const with_arguments = [&](auto const& use) {
        return use(x = km::view(x_buffer, {tokens, inputs}), w = km::view(w_buffer, {outputs, inputs}),
                   bias = km::view(bias_buffer, {outputs}), y = km::view(y_buffer, {tokens, outputs}));
    };
    km::program const code = with_arguments([&](auto const&... bound) { return run.prepare(bound...); });
    km::resources const used = code.resources();
    std::cout << fmt::format("generation  {:.1f} ms, and {:.1f} ms to assemble and load\n",
                             run.statistics().last_generate_ms, run.statistics().last_assemble_ms);
    bool const is_ptx = device.target() == km::target::sm_90;
    std::cout << "registers   "
              << (is_ptx ? "allocated by the NVIDIA driver"
                         : fmt::format("{} vector, {} accumulator, {} scalar", used.vector_registers,
                                       used.accumulator_registers, used.scalar_registers))
              << "; " << used.lds_bytes << " bytes of LDS\n";

    std::filesystem::path const path = std::filesystem::absolute(is_ptx ? "linear.ptx" : "linear.s");
    std::ofstream file(path);
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file << code.text() << std::flush;
    std::cout << "assembly    " << path.string() << '\n' << std::flush;

    with_arguments(run);
    int const wrong = count_wrong(xs, ws, biases, device.download(y_buffer));
    std::cout << "checked     " << tokens * outputs << " results against the host: " << wrong << " wrong\n";
    return wrong == 0 ? 0 : 1;
} catch (std::exception const& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
}
