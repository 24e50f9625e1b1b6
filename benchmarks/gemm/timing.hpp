// Launches once for the results and, on a GPU, again for the time.
#pragma once

#include "outcome.hpp"

namespace kernelmill::client {

inline double multiplications_of(gemm_problem const& problem) {
    double count = 1;
    for (std::int64_t const size : {problem.m, problem.n, problem.k, problem.batch}) {
        count *= static_cast<double>(size);
    }
    return count;
}

/// Sets `done.run_ms`. Returns what `download` gives after the first launch, since later ones add to it where C is D.
auto launch_and_time(job const& asked, outcome& done, auto const& launch, auto const& download) {
    device const& where = done.where.value();
    auto const repeat = [&](int launches) {
        for (int count = 0; count < launches; ++count) {
            launch();
        }
    };
    try {
        done.run_ms = where.time(launch);
        auto results = download();
        if (!where.is_emulated() && asked.iterations > 0) {
            repeat(asked.cold_iterations);
            done.run_ms = where.time([&] { repeat(asked.iterations); }) / asked.iterations;
        }
        return results;
    } catch (error const& failure) {
        throw run_failure(failure.what());
    }
}

} // namespace kernelmill::client
