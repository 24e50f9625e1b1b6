// The problems in a log that hipBLASLt wrote, as users save it.
#pragma once

#include "flags.hpp"

#include <cstdint>

namespace kernelmill::client {

struct logged_problem {
    /// Where it first starts, from 1.
    std::int64_t line = 0;
    std::int64_t calls = 0;
    given_flags flags = {};
    /// Why the flags cannot be read; else empty.
    std::string refusal = {};
};

/// Each once, in the order of the log. Lines that differ only in what steers hipBLASLt or its timing are one problem.
/// `appended` follows the flags of each. Throws if there is none.
std::vector<logged_problem> read_log(std::string const& path, std::span<char const* const> appended);

} // namespace kernelmill::client
