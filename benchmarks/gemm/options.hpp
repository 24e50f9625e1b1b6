// What the client is asked to do with one problem, read from hipblaslt-bench's flags and its own.
#pragma once

#include "job.hpp"
#include "trial.hpp"

#include <string>

namespace kernelmill::client {

struct operand_file {
    operand_name operand{};
    std::string path;
};

struct request : job {
    gemm_problem problem;
    trial_settings data;
    std::vector<operand_file> loads;
    std::vector<operand_file> saves;
    /// Flags that were given and change nothing.
    std::vector<std::string> unused;
    /// Where what runs is not just what the flags spell.
    std::vector<std::string> notes;
    /// Empty unless there are several; `problem` is then the first. They differ only in sizes and layouts.
    std::vector<gemm_problem> groups = {};
};

/// `gpu` decides the family of f8_r and bf8_r. Throws `error` for input that is refused.
request read_request(given_flags const& flags, target gpu);

} // namespace kernelmill::client
