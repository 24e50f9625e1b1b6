// y = alpha x + y, where x is one row that its dimension's name repeats over all the rows of y.
#include <kernelmill/kernelmill.hpp>

#include <cstdio>
#include <numeric>

namespace km = kernelmill;

constexpr km::dim<"row"> row;
constexpr km::dim<"column"> column;
constexpr auto alpha = km::scalar<"alpha", km::f32>();
constexpr auto x = km::tensor<"x", km::f32>(column);
constexpr auto y = km::tensor<"y", km::f32>(row, column);

constexpr auto axpy = km::kernel<"axpy">(km::store(y, alpha* x + y));

int main() {
    int const rows = 70, columns = 300;
    std::vector<float> counting(rows * columns);
    std::iota(counting.begin(), counting.end(), 0.0F);

    km::device device = km::open_device(km::allow_emulator);
    auto X = device.upload(std::span(counting).first(columns));
    auto Y = device.upload(counting);
    km::compile(axpy, device)(alpha = 0.5F, x = km::view(X, {columns}), y = km::view(Y, {rows, columns}));
    std::vector<float> const result = device.download(Y);

    int wrong = 0;
    for (int at = 0; at < rows * columns; ++at) {
        wrong += result[at] == 0.5F * counting[at % columns] + counting[at] ? 0 : 1;
    }
    std::printf("%s: %d of %zu results are wrong\n", device.name().c_str(), wrong, result.size());
    return wrong == 0 ? 0 : 1;
}
