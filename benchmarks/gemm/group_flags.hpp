// Splits the flags of a --grouped_gemm line into those of each group.
#pragma once

#include "flags.hpp"

namespace kernelmill::client {

/// There is at least one: a line without --grouped_gemm is its own only group. Throws `error` for a flag that does not
/// go with several groups.
std::vector<given_flags> flags_of_groups(given_flags const& flags);

} // namespace kernelmill::client
