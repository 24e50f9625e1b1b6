// Softmax along each row, as one kernel, checked against the host.
#include <kernelmill/kernelmill.hpp>

#include <cmath>
#include <cstdio>
#include <random>

namespace km = kernelmill;

constexpr km::dim<"row"> row;
constexpr km::dim<"column"> column;
constexpr auto x = km::tensor<"x", km::f32>(row, column);
constexpr auto y = km::tensor<"y", km::f32>(row, column);

// A reduction lacks its dimension, so it is repeated along it wherever it meets a value that has it.
constexpr auto weights = km::exp(x - km::max(x, column));
constexpr auto softmax = km::kernel<"softmax">(km::store(y, weights / km::sum(weights, column)));

int main() {
    int const rows = 9, columns = 5001;
    std::vector<float> scores(rows * columns);
    std::mt19937 random(1);
    for (float& score : scores) {
        score = std::normal_distribution<float>(200, 3)(random); // exp would overflow without the maximum
    }

    km::device device = km::open_device(km::allow_emulator);
    auto X = device.upload(scores);
    auto Y = device.upload(std::vector(scores.size(), NAN));
    km::compile(softmax, device)(x = km::view(X, {rows, columns}), y = km::view(Y, {rows, columns}));
    std::vector<float> const result = device.download(Y);

    int wrong = 0;
    for (int first = 0; first < rows * columns; first += columns) {
        double total = 0;
        for (int at = first; at < first + columns; ++at) {
            total += std::exp(double{scores[at]});
        }
        for (int at = first; at < first + columns; ++at) {
            wrong += std::abs(result[at] * total / std::exp(double{scores[at]}) - 1) < 1e-5 ? 0 : 1;
        }
    }
    std::printf("%s: %d of %zu results are wrong\n", device.name().c_str(), wrong, result.size());
    return wrong == 0 ? 0 : 1;
}
