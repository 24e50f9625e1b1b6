// The file of tuned schedules. After its first line, each is a comment or "device | problem | schedule | remark".
#pragma once

#include <kernelmill/support/callback.hpp>
#include <kernelmill/support/config.hpp>

#include <string>
#include <vector>

namespace kernelmill::detail {

/// Gives the one spelling of a problem that may be typed in several. Throws if the text is no problem.
using problem_spelling = function_ref<std::string(std::string_view)>;

struct tuning_entry {
    /// In its one spelling.
    std::string problem;
    /// The schedule, as it is written.
    std::string best;
    /// In its file, from 1.
    int line = 0;
};

struct tuning_entries {
    std::vector<tuning_entry> read;
    /// For each line whose problem cannot be read, its place and the cause.
    std::vector<std::string> unread;
};

/// Those of one kind of device, in order; none if there is no such file. Throws for a file of another kind or version.
KERNELMILL_INLINE tuning_entries read_tuning_file(std::string const& path, std::string_view description,
                                                  problem_spelling spell);

/// Replaces the lines for the same device and problem, and keeps every other. Threads and processes take turns.
KERNELMILL_INLINE void add_to_tuning_file(std::string const& path, std::string_view description, problem_spelling spell,
                                          tuning_entry const& added, std::string_view remark);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/tuning/tuning_file.ipp>
#endif
