// What the client is asked to do, read from hipblaslt-bench's flags and its own.
#pragma once

#include "flags.hpp"
#include "trial.hpp"

#include <kernelmill/define/schedule.hpp>

#include <string>

namespace kernelmill::client {

struct operand_file {
    operand_name operand{};
    std::string path;
};

struct request {
    gemm_problem problem;
    trial_settings data;
    schedule wanted;
    int iterations = 0;
    int cold_iterations = 0;
    bool verify = false;
    bool json = false;
    std::optional<std::string> device_name;
    std::optional<target> gpu;
    std::optional<std::string> emit_directory;
    bool explain = false;
    std::optional<std::string> report_file;
    std::vector<operand_file> loads;
    std::vector<operand_file> saves;
    /// Flags that were given and change nothing.
    std::vector<std::string> unused;
    /// Values that were changed, as hipblaslt-bench changes them.
    std::vector<std::string> notes;

    std::optional<std::string> log_file;
    bool tune = false;
    int tune_seconds = 0;
    std::string tuning_file;
    std::optional<std::string> cache_directory;

    bool runs() const { return !emit_directory && !explain && !report_file; }
};

/// Throws `error` for input that is refused.
request read_request(given_flags flags);

} // namespace kernelmill::client
