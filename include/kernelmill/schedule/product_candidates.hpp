// The tilings among which a contraction's default is chosen. Calls that are aligned differently never share their code,
// so few rows serve any alignment: a sweep of one extent is to need at most 16 kernels.
#pragma once

#include <kernelmill/target/target.hpp>

namespace kernelmill::detail {

struct product_candidate {
    /// Along the output's innermost dimension, and along the other.
    int inner = 1;
    int outer = 1;
    /// A set of the flags below.
    unsigned traits = 0;

    static constexpr unsigned streams = 1;
    /// Two workgroups along that side form a cluster.
    static constexpr unsigned inner_pair = 2;
    static constexpr unsigned outer_pair = 4;
    static constexpr unsigned any_alignment = 8;
    static constexpr unsigned only_misaligned = 16;

    constexpr bool has(unsigned trait) const { return (traits & trait) != 0; }
    constexpr product_candidate turned() const {
        return {outer, inner, has(inner_pair | outer_pair) ? traits ^ (inner_pair | outer_pair) : traits};
    }
};

namespace product_candidates {

using row = product_candidate;

// Each list starts with what suits a large problem.

/// For instructions that read LDS. The many widths are there to fill the last round of workgroups.
inline constexpr auto wide = std::to_array<row>({
    {256, 128, row::streams | row::outer_pair | row::any_alignment},
    {224, 128},
    {192, 128},
    {128, 192, row::streams | row::inner_pair},
    {160, 128},
    {144, 128},
    {128, 128, row::streams | row::outer_pair},
    {96, 128, row::inner_pair},
    {80, 128},
    {96, 64},
    {64, 64},
    {64, 64, row::streams | row::inner_pair | row::any_alignment},
    {64, 16, row::any_alignment},
    {64, 16, row::streams | row::only_misaligned},
    {16, 64, row::streams | row::only_misaligned},
});

/// The same with an operand that is unpacked in registers. Two waves share its side, so that one multiplies while the
/// other unpacks.
inline constexpr auto unpacked = std::to_array<row>({
    {128, 256, row::streams | row::any_alignment},
    {128, 128, row::streams},
    {128, 64, row::streams | row::any_alignment},
    {128, 32, row::streams},
    {128, 16, row::streams | row::any_alignment},
    {64, 64, row::streams},
    {64, 16, row::streams},
});

/// For mma in f64, whose blocks are 64 long.
inline constexpr auto doubles = std::to_array<row>({
    {128, 128, row::streams | row::any_alignment},
    {64, 128},
    {64, 64},
    {64, 64, row::streams},
    {32, 64, row::streams | row::any_alignment},
    {16, 64, row::streams},
});

inline constexpr auto square = std::to_array<row>({
    {256, 256, row::any_alignment},
    {256, 128},
    {128, 128, row::any_alignment},
    {128, 128, row::streams},
    {64, 64},
    {64, 64, row::streams},
    {32, 32},
    {32, 32, row::streams | row::any_alignment},
    {64, 16, row::streams},
    {16, 64, row::streams},
});

} // namespace product_candidates

constexpr std::span<product_candidate const> candidates_for(matrix_instruction const& unit, bool unpacks) {
    return unpacks                ? product_candidates::unpacked
           : unit.is_double_mma() ? product_candidates::doubles
           : unit.reads_lds()     ? std::span<product_candidate const>(product_candidates::wide)
                                  : product_candidates::square;
}

} // namespace kernelmill::detail
