// The options of a ready-made kernel that has none of its own.
#pragma once

#include <kernelmill/runtime/stream.hpp>

#include <span>

namespace kernelmill {

struct launch_options {
    kernelmill::stream stream = {};
    /// As for `km::on`. The `prepare_` twin tells how much a call needs.
    std::span<std::byte> workspace = {};
};

} // namespace kernelmill
