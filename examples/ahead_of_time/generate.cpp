// Runs at build time, with a directory and an emulator's name, and leaves the code for that target in the directory.
#include "layer.hpp"

int main(int count, char** arguments) {
    if (count != 3) {
        return 2;
    }
    km::device const device = km::open_device(arguments[2]);
    km::use_disk_cache(device, arguments[1]);
    // One call for each alignment that the program will meet. Here all rows start and end on 16 bytes.
    auto const X = device.allocate<km::bf16>(64 * 64);
    auto Y = device.allocate<float>(64 * 64);
    km::compile(layer, device, layer_schedule)
        .prepare(x = km::view(X, {64, 64}), w = km::view(X, {64, 64}), y = km::view(Y, {64, 64}));
}
