// Runs kernels on the emulator: buffers, arguments, and a kernel made from a few lines of assembly.
#pragma once

#include <kernelmill/emulator/code_object.hpp>

#include <doctest/doctest.h>

#include <cstring>
#include <filesystem>
#include <optional>

namespace harness {

namespace emulator = kernelmill::emulator;

inline constexpr char const* processors[] = {"gfx942", "gfx950"};

std::vector<std::byte> read_file(std::filesystem::path const& path);

/// What a shell command prints.
std::string output_of(std::string const& command);

/// Each value at its natural alignment, as compilers lay arguments out.
template <class... Values>
std::vector<std::byte> pack(Values const&... values) {
    std::vector<std::byte> bytes;
    auto const append = [&](auto const& value) {
        std::size_t const offset = (bytes.size() + sizeof value - 1) / sizeof value * sizeof value;
        bytes.resize(offset + sizeof value);
        std::memcpy(&bytes[offset], &value, sizeof value);
    };
    (append(values), ...);
    return bytes;
}

struct device {
    emulator::memory memory;

    template <class T>
    std::uint64_t upload(std::vector<T> const& values) {
        std::uint64_t const address = memory.allocate(values.size() * sizeof(T));
        memory.write(address, std::as_bytes(std::span(values)));
        return address;
    }

    /// Filled with 0xff, which is NaN in every float format.
    template <class T>
    std::uint64_t poisoned(std::size_t count) {
        return upload(std::vector<std::uint8_t>(count * sizeof(T), 0xff));
    }

    template <class T>
    std::vector<T> download(std::uint64_t address, std::size_t count) const {
        std::vector<T> values(count);
        memory.read(address, std::as_writable_bytes(std::span(values)));
        return values;
    }
};

/// A kernel "test" whose one argument points to `data`. `body` starts with that address in s[4:5], a raw buffer over
/// the data in s[4:7], the workgroup's number in s2, the work-item's in v0 and four times that in v1. It has v0 to v63
/// and a0 to a63. From gfx11 on the buffer is in s[12:15], and all vector registers are VGPRs.
struct snippet {
    std::string body;
    std::string processor = "gfx942";
    std::uint32_t work_items = 64;
    std::uint32_t workgroups = 1;
    std::uint32_t lds_bytes = 2048;
    /// More directives for the descriptor.
    std::string descriptor;
    std::vector<std::uint32_t> data = std::vector<std::uint32_t>(512);
    emulator::launch_options options;
    int vector_registers = 128;
    /// The body is the whole kernel, and only v0 and s[0:1] are set.
    bool is_bare = false;

    struct outcome {
        std::optional<emulator::finding> finding;
        emulator::launch_report report;
        std::vector<std::uint32_t> data;
        std::uint64_t address = 0;
    };

    std::vector<std::byte> assemble() const;
    outcome run() const;
    /// The data afterwards. Any finding or warning fails the test.
    std::vector<std::uint32_t> run_clean() const;
};

/// Code from LLVM 22 may have warnings only for the errata that later versions work round, or that spoil an unused
/// result. Triton's may also release its registers with no wait for its spills.
void check_llvm_warnings(emulator::launch_report const& report);

/// The value of an environment variable that names a path. If it is unset, this says which check is skipped and why.
std::optional<std::filesystem::path> optional_path(char const* variable, char const* skipped);

} // namespace harness
