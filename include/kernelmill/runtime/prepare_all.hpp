// Prepares many kernels at once. kernelmill.hpp leaves this out.
#pragma once

#include <kernelmill/support/all_cores.hpp>

#include <functional>

namespace kernelmill {

/// Calls each of `preparations` once, on all cores. If any throw, it throws the error of the first in the list, once
/// the others are done.
inline void prepare_all(std::vector<std::function<void()>> const& preparations) {
    detail::on_all_cores(preparations.size(), [&](std::size_t at) { preparations[at](); });
}

} // namespace kernelmill
