// Shares jobs among the processor's cores.
#pragma once

#include <kernelmill/support/callback.hpp>

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <vector>

namespace kernelmill::detail {

/// Calls `job` once with each number below `count`. If any throw, it throws the error of the lowest number, once the
/// others are done.
inline void on_all_cores(std::size_t count, function_ref<void(std::size_t)> job) {
    std::vector<std::exception_ptr> failures(count);
    std::atomic<std::size_t> taken = 0;
    auto const work = [&] {
        for (std::size_t at = taken++; at < count; at = taken++) {
            try {
                job(at);
            } catch (...) {
                failures[at] = std::current_exception();
            }
        }
    };
    {
        std::vector<std::jthread> helpers;
        while (helpers.size() + 1 < std::min<std::size_t>(std::thread::hardware_concurrency(), count)) {
            helpers.emplace_back(work);
        }
        work();
    }
    for (std::exception_ptr const& failure : failures) {
        if (failure) {
            std::rethrow_exception(failure);
        }
    }
}

} // namespace kernelmill::detail
