// The command line as text, before it has a meaning.
#pragma once

#include <cstdint>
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
    /// What was read as an older hipblaslt-bench would.
    std::vector<std::string> notes;
};

enum class flag_role : std::uint8_t {
    unknown,
    /// hipblaslt-bench's, which describe the problem or how it is checked and timed.
    problem,
    /// hipblaslt-bench's, which change nothing here.
    steering,
    own
};

/// Unlike a rule of dashes, a list's bullet or a negative number.
bool is_flag(std::string_view word);
flag_role role_of(std::string_view name);
/// Whether it is known, and must have a value.
bool takes_value(std::string_view name);
/// Whether, with --grouped_gemm, it has a value for each group.
bool is_group_flag(std::string_view name);
/// Whether it is hipblaslt-bench's, and unlike the flags of most other programs.
bool is_peculiar_flag(std::string_view name);

/// Throws `error` for a flag that is unknown or not supported. With --help, it reads no other.
given_flags read_flags(std::span<char const* const> arguments);
std::string help_text();

} // namespace kernelmill::client
