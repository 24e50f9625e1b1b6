// What the client is asked to do, read from hipblaslt-bench's flags and its own.
#pragma once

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

    bool runs() const { return !emit_directory && !explain && !report_file; }
};

/// Nothing, after printing the help. Throws `error` for input that is refused.
std::optional<request> read_request(std::span<char const* const> arguments);

} // namespace kernelmill::client
