// Runs one GEMM under different schedules, into a D of its own: for results to compare, and for times.
#pragma once

#include <kernelmill/blas/gemm_cache.hpp>

#include <vector>

namespace kernelmill::detail {

class tuning_bench {
public:
    /// D is not empty.
    KERNELMILL_INLINE tuning_bench(device const& where, gemm_problem const& problem, gemm_operands const& operands);

    gemm_problem const& problem() const { return problem_; }
    gemm_operands const& operands() const { return operands_; }

    /// The first kernel's result is the one that later ones must give, but for the order of their sums. Returns what is
    /// wrong, or nothing.
    KERNELMILL_INLINE std::string check(executable const& kernel);
    /// Of one launch of each. They take turns, so that both meet the device at the same clock and temperature.
    KERNELMILL_INLINE std::array<double, 2> milliseconds(executable const& first, executable const& second) const;

private:
    KERNELMILL_INLINE double milliseconds_each(executable const& kernel, int launches) const;
    KERNELMILL_INLINE std::string compare(std::vector<std::byte> found) const;

    device where_;
    gemm_problem problem_;
    gemm_operands operands_;
    matrix_layout layout_;
    /// D starts so far into the buffer, to be as aligned as the user's.
    std::size_t lead_ = 0;
    buffer<std::byte> d_;
    std::vector<std::byte> poison_;
    std::vector<std::byte> expected_;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/blas/tuning_bench.ipp>
#endif
