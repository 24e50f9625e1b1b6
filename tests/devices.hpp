// The devices that tests run on, and the way to report a test that cannot run.
#pragma once

#include <kernelmill/runtime/device.hpp>

#include <doctest/doctest.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace kernelmill::test {

/// Reports the running test, or a part of it, as skipped. The caller then returns.
inline void skip(std::string const& reason) {
    std::printf("SKIPPED \"%s\": %s\n", doctest::getContextOptions()->currentTest->m_name, reason.c_str());
}

/// Those in KERNELMILL_TEST_DEVICES, with commas between them, or else both emulated targets.
inline std::vector<std::string> device_names() {
    char const* const named = std::getenv("KERNELMILL_TEST_DEVICES");
    if (named == nullptr || *named == '\0') {
#ifdef KERNELMILL_HAS_LLVM
        return {"emulator:gfx942", "emulator:gfx950"};
#else
        skip("built without the emulator, and KERNELMILL_TEST_DEVICES names no GPU");
        return {};
#endif
    }
    std::vector<std::string> names(1);
    for (char const letter : std::string_view(named)) {
        if (letter == ',') {
            names.emplace_back();
        } else {
            names.back() += letter;
        }
    }
    return names;
}

/// Newly opened, with nothing cached.
inline std::vector<device> fresh_devices() {
    std::vector<device> opened;
    for (std::string const& name : device_names()) {
        opened.push_back(open_device(name));
    }
    return opened;
}

/// Opened once, since a GPU takes most of a second to start.
inline std::vector<device> devices() {
    static std::vector<device> const opened = fresh_devices();
    return opened.empty() ? fresh_devices() : opened;
}

/// Whether KERNELMILL_LONG asks for the long form of a test.
inline bool is_long_run() {
    char const* const wanted = std::getenv("KERNELMILL_LONG");
    return wanted != nullptr && std::string_view(wanted) == "1";
}

} // namespace kernelmill::test
