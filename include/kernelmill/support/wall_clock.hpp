// Elapsed time on the host. For `.ipp` files only: <chrono> is heavy.
#pragma once

#include <chrono>

namespace kernelmill::detail {

class wall_clock {
public:
    /// Since this was made.
    double milliseconds() const {
        return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start_).count();
    }

private:
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

} // namespace kernelmill::detail
