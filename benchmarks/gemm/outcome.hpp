// The client's two jobs, and what it reports of them.
#pragma once

#include "options.hpp"
#include "reference.hpp"

#include <kernelmill/blas/tuner.hpp>
#include <kernelmill/explain/explanation.hpp>

namespace kernelmill::client {

struct outcome {
    program code;
    double generate_ms = 0;
    std::optional<double> assemble_ms = {};
    /// None if nothing ran.
    std::optional<device> where = {};
    /// Of one launch.
    std::optional<double> run_ms = {};
    std::optional<verdict> checked = {};
    std::vector<std::string> written = {};
    std::optional<explanation> explained = {};
    /// The code came from the cache.
    bool cached = false;
    /// As the tuning file would name the problem that ran.
    std::string problem = {};
    std::optional<tuning_result> tuned = {};
    /// Of the tuning file, if the schedule came from there; else 0.
    int tuning_line = 0;
    /// Which calls ran the groups, if there are several.
    std::string grouping = {};
    /// Over m, n and k, where the code has other names for them.
    std::optional<schedule> renamed_schedule = {};
};

/// The input was accepted, and the kernel failed.
class run_failure : public error {
public:
    using error::error;
};

device open_requested_device(job const& asked);
/// Gives it the cache and the tuning file. Returns a message for each line of that which cannot be read.
std::vector<std::string> prepare_to_run(job const& asked, device const& where);
outcome run(request const& asked, device const& where);
/// For a request that has groups.
outcome run_groups(request const& asked, device const& where);
/// Generates, and writes or explains, without running.
outcome emit(request const& asked, target gpu);

} // namespace kernelmill::client
