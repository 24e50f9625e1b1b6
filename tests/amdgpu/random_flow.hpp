// Random nests of branches, loops and blocks. Each is written to a back end, and as closures that run one work-item.
#pragma once

#include "hand_kernel.hpp"

namespace kernelmill::test {

struct flow_expectation {
    hand_kernel::tensor output;
    std::vector<std::uint32_t> words;
};

/// The kernel must have this many work-items, and a word of LDS for each.
inline constexpr int flow_work_items = 128;

flow_expectation add_random_flow(hand_kernel& kernel, std::uint32_t seed);

} // namespace kernelmill::test
