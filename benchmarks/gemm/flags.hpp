// The command line as text, before it has a meaning.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace kernelmill::client {

struct given_flags {
    /// By long name, such as "--lda".
    std::map<std::string, std::vector<std::string>, std::less<>> values;
    /// Those of them that only steer hipBLASLt or its benchmark.
    std::vector<std::string> steering;
};

/// Whether it is one of hipblaslt-bench's flags, and must have a value.
bool takes_value(std::string_view name);

/// Nothing, after printing the help. Throws `error` for a flag that is unknown or not supported.
std::optional<given_flags> read_flags(std::span<char const* const> arguments);

} // namespace kernelmill::client
