// Checks kernels that clang compiled (see CMakeLists.txt) on the emulator: one is right, and one has a race.
#include <kernelmill/emulator/code_object.hpp>

#include <fstream>
#include <iostream>
#include <iterator>
#include <numeric>

namespace emulator = kernelmill::emulator;

int main() {
    std::ifstream file(CODE_OBJECT, std::ios::binary);
    std::vector<char> const bytes{std::istreambuf_iterator<char>(file), {}};
    emulator::memory memory;
    emulator::code_object const object(memory, std::as_bytes(std::span(bytes)));

    std::vector<int> values(256);
    std::iota(values.begin(), values.end(), 0);
    std::uint64_t const address = memory.allocate(values.size() * sizeof(int));
    memory.write(address, std::as_bytes(std::span(values)));
    auto const arguments = std::as_bytes(std::span(&address, 1));

    object.launch("reverse_safely", {.workgroup = {256, 1, 1}}, arguments);
    memory.read(address, std::as_writable_bytes(std::span(values)));
    std::cout << "reverse_safely: " << values.front() << " ... " << values.back() << '\n';

    try {
        object.launch("reverse_racily", {.workgroup = {256, 1, 1}}, arguments);
    } catch (emulator::finding_error const& found) {
        std::cout << "reverse_racily: " << found.what() << '\n';
        return values.front() == 255 && found.details().kind == emulator::finding_kind::lds_race ? 0 : 1;
    }
    return 1;
}
