// Times launches by events, taking turns, so that each meets the GPU in the same state.
#pragma once

#include <kernelmill/runtime/device.hpp>

#include <algorithm>
#include <functional>

namespace kernelmill::benchmark {

/// The median milliseconds of each, over 21 rounds.
inline std::vector<double> take_turns(device const& where, std::vector<std::function<void()>> const& launches) {
    std::size_t const rounds = 21;
    std::vector<std::vector<double>> times(launches.size());
    for (std::size_t turn = 0; turn < rounds * launches.size(); ++turn) {
        std::function<void()> const& launch = launches[turn % launches.size()];
        // The first launch keeps the GPU busy while the host queues the timed one.
        launch();
        times[turn % launches.size()].push_back(where.time(launch));
    }
    std::vector<double> medians(launches.size());
    std::ranges::transform(times, medians.begin(), [](std::vector<double>& taken) {
        std::ranges::sort(taken);
        return taken[taken.size() / 2];
    });
    return medians;
}

} // namespace kernelmill::benchmark
