// The rules are those of main in hipblaslt-bench's client.cpp: the longest list gives the count of groups, and the last
// value of a shorter one serves them all.
#include "group_flags.hpp"

#include <kernelmill/support/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace kernelmill::client {

std::vector<given_flags> flags_of_groups(given_flags const& flags) {
    std::size_t count = 1;
    for (auto const& [flag, values] : flags.values) {
        count = is_group_flag(flag) ? std::max(count, values.size()) : count;
    }
    if (count == 1 || !flags.values.contains("--grouped_gemm")) {
        return {flags};
    }
    for (char const* flag : {"--emit", "--explain", "--report", "--tune", "--load", "--save"}) {
        if (flags.values.contains(flag)) {
            detail::fail("{} takes one problem, but this --grouped_gemm has {} groups; give each a line of its own",
                         flag, count);
        }
    }
    given_flags shared = flags;
    for (auto& [flag, values] : shared.values) {
        if (is_group_flag(flag)) {
            if (values.size() > 1 && values.size() < count) {
                shared.notes.push_back(
                    fmt::format("{} has {} values for {} groups, so all take the last, {}, as in hipblaslt-bench", flag,
                                values.size(), count, values.back()));
            }
            values.erase(values.begin(), values.end() - 1);
        }
    }
    std::vector<given_flags> groups(count, shared);
    for (auto const& [flag, values] : flags.values) {
        for (std::size_t at = 0; is_group_flag(flag) && values.size() == count && at < count; ++at) {
            groups[at].values[flag] = {values[at]};
        }
    }
    return groups;
}

} // namespace kernelmill::client
