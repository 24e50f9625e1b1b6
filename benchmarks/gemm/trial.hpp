// One GEMM's data, on the host and on a device, for the client, the benchmarks and the tests.
#pragma once

#include "host_matrix.hpp"

#include <array>

namespace kernelmill::client {

enum operand_name : std::uint8_t { operand_a, operand_b, operand_c, operand_d, operand_bias };
inline constexpr std::array<std::string_view, 5> operand_names{"a", "b", "c", "d", "bias"};

enum class initialization : std::uint8_t { uniform, normal, integers, zero };

struct trial_settings {
    bool bias = false;
    /// C is D's memory.
    bool in_place = false;
    /// Each matrix also holds the padding after its last column, as the client's files do.
    bool padded_end = false;
    /// How many elements past an aligned address each operand starts on the device.
    int misalignment = 0;
    initialization values = initialization::uniform;
    std::uint32_t seed = 1;
};

class trial {
public:
    /// The inputs are random. D, unless it is C, and all padding are NaN.
    explicit trial(gemm_problem const& problem, trial_settings const& settings = {});

    gemm_problem const& problem() const { return problem_; }
    bool has_bias() const { return settings_.bias; }

    /// As it is before the GEMM.
    host_matrix& host(operand_name name) { return host_[index(name)]; }
    host_matrix const& host(operand_name name) const { return host_[index(name)]; }

    /// Copies everything to new buffers, which live until the next upload.
    gemm_operands upload(device const& where);
    /// What D holds now, on the device of the last upload.
    host_matrix result() const;

private:
    std::size_t index(operand_name name) const { return name == operand_c && settings_.in_place ? operand_d : name; }

    gemm_problem problem_;
    trial_settings settings_;
    std::vector<host_matrix> host_;
    std::optional<device> device_;
    std::vector<buffer<std::byte>> buffers_;
};

} // namespace kernelmill::client
