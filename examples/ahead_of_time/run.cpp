// Launches the code that the build left in a directory, on sizes that the build never saw. It needs no LLVM.
#include "layer.hpp"

#include <cstdio>

int main(int count, char** arguments) try {
    int const rows = 200, columns = 136, depth = 96;
    km::device const device = km::open_device();
    km::use_disk_cache(device, count > 1 ? arguments[1] : "kernels");
    auto const X = device.upload(std::vector(rows * depth, km::bf16{0.5f}));
    auto const W = device.upload(std::vector(columns * depth, km::bf16{4.0f}));
    auto Y = device.upload(std::vector(rows * columns, -1.0f));
    auto const run = km::compile(layer, device, layer_schedule);
    run(x = km::view(X, {rows, depth}), w = km::view(W, {columns, depth}), y = km::view(Y, {rows, columns}));

    bool const right = device.download(Y) == std::vector(rows * columns, 2.0f * depth);
    std::printf("%s, with %d kernel from the build\n", right ? "right" : "WRONG", run.statistics().cached);
    return right && run.statistics().cached == 1 ? 0 : 1;
} catch (km::error const& problem) {
    std::printf("%s\n", problem.what());
    return 1;
}
