// The code objects that clang made from kernels/ at build time.
#pragma once

#include "devices.hpp"
#include "harness.hpp"

#include <cstdlib>

namespace harness {

inline constexpr bool without_clang = std::string_view(KERNELMILL_CLANG_OBJECTS).empty();

struct compiled : device {
    emulator::code_object object;

    explicit compiled(std::string const& name) : object(memory, bytes(name)) {}

    std::uint32_t lanes() const { return object.processor().starts_with("gfx9") ? 64 : 32; }

    static std::vector<std::byte> bytes(std::string const& name) {
        return read_file(std::filesystem::path(KERNELMILL_CLANG_OBJECTS) / (name + ".hsaco"));
    }

    template <class... Arguments>
    void run(std::string const& kernel, emulator::launch_shape const& shape, Arguments const&... arguments) const {
        check_llvm_warnings(object.launch(kernel, shape, pack(arguments...)));
    }
};

inline emulator::launch_shape line(std::uint32_t workgroups, std::uint32_t work_items) {
    return {{workgroups, 1, 1}, {work_items, 1, 1}};
}

/// Calls `check` with each of them, or with those whose processor starts with KERNELMILL_PROCESSOR.
template <class Check>
void with_each_compiled(Check const& check) {
    char const* const only = std::getenv("KERNELMILL_PROCESSOR");
    for (std::string const processor : {"gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1151", "gfx1201", "gfx1250"}) {
        if ((only != nullptr && !processor.starts_with(only)) || kernelmill::test::llvm_lacks(processor)) {
            continue;
        }
        for (std::string const level : {"-optimised", "-plain"}) {
            INFO(processor, level);
            compiled gpu(processor + level);
            check(gpu);
        }
    }
}

} // namespace harness
