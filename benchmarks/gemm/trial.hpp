// One GEMM's data, on the host and on a device, for the client, the benchmarks and the tests.
#pragma once

#include "host_matrix.hpp"

#include <array>
#include <functional>
#include <map>

namespace kernelmill::client {

enum operand_name : std::uint8_t {
    operand_a,
    operand_b,
    operand_c,
    operand_d,
    operand_bias,
    operand_scale_a,
    operand_scale_b,
    operand_scale_c,
    operand_scale_d,
    operand_alpha_vector,
    operand_e,
    operand_bias_gradient,
    operand_amax_d
};
inline constexpr std::array<std::string_view, 13> operand_names{
    "a",     "b", "c", "d", "bias", "scale_a", "scale_b", "scale_c", "scale_d", "alpha_vector", "e", "bias_gradient",
    "amax_d"};

template <class T>
using by_operand = std::array<T, operand_names.size()>;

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
    bool scale_c = false;
    bool scale_d = false;
    bool alpha_vector = false;
    /// At most one of the two.
    bool e_output = false;
    bool e_input = false;
    bool bias_gradient = false;
    bool amax_d = false;
};

/// The outputs other than D.
using side_results = std::map<operand_name, host_matrix>;

by_operand<detail::matrix_layout> operand_layouts(gemm_problem const& problem);
/// Whether the problem has such an operand.
bool has_operand(gemm_problem const& problem, trial_settings const& settings, operand_name name);
/// Those that the problem has, at these addresses.
gemm_operands operands_at(gemm_problem const& problem, trial_settings const& settings, by_operand<std::byte*> starts);

class trial {
public:
    /// The inputs and scales are random. The outputs, but for a D that is C, and all padding have every bit set.
    explicit trial(gemm_problem const& problem, trial_settings const& settings = {});

    gemm_problem const& problem() const { return problem_; }
    bool has(operand_name name) const { return has_operand(problem_, settings_, name); }
    /// Whether it is an output other than D.
    bool writes(operand_name name) const {
        return name >= operand_e && has(name) && !(name == operand_e && settings_.e_input);
    }
    /// That of the last upload, or of `set_device`.
    std::optional<device> const& where() const { return device_; }
    /// For data that reach the device in another way. What a result may err by depends on the target.
    void set_device(device const& where) { device_ = where; }

    /// As it is before the GEMM.
    host_matrix& host(operand_name name) { return host_[index(name)]; }
    host_matrix const& host(operand_name name) const { return host_[index(name)]; }

    /// Of `operand_scale_a` or `operand_scale_b`: what multiplies the element at `step` along k of a row of op(A), or a
    /// column of op(B).
    double scale(operand_name name, std::int64_t line, std::int64_t step, std::int64_t matrix) const;
    /// Sets those scales to `next(line, step)`, but not their padding.
    void fill_scales(operand_name name, std::function<double(std::int64_t, std::int64_t)> const& next);

    /// Copies everything to new buffers, which live until the next upload.
    gemm_operands upload(device const& where);
    /// What D holds now, on the device of the last upload.
    host_matrix result() const;
    side_results other_results() const;

private:
    scale_mode mode_of(operand_name name) const {
        return name == operand_scale_a ? problem_.scale_a : problem_.scale_b;
    }
    /// From the first scale of its matrix.
    std::int64_t scale_place(operand_name name, std::int64_t line, std::int64_t step) const;
    void draw_scales(operand_name name);
    std::size_t index(operand_name name) const { return name == operand_c && settings_.in_place ? operand_d : name; }

    gemm_problem problem_;
    trial_settings settings_;
    std::vector<host_matrix> host_;
    std::optional<device> device_;
    std::vector<buffer<std::byte>> buffers_;
};

} // namespace kernelmill::client
