// A schedule with nothing left out, and why one may be refused.
#pragma once

#include <kernelmill/define/outline.hpp>
#include <kernelmill/define/schedule.hpp>
#include <kernelmill/schedule/product_support.hpp>
#include <kernelmill/target/target.hpp>

#include <array>
#include <bit>
#include <numeric>
#include <utility>

namespace kernelmill::detail {

inline constexpr int most_stages = 8;
inline constexpr int most_split = 1024;
/// Without a contraction: the elements of a tile for each work-item. Bounds the size of the code.
inline constexpr int most_lane_elements = 256;
/// With reductions, whose partial results stay in registers.
inline constexpr int most_lane_partials = 64;

/// The largest cluster that every GPU with clusters can launch.
inline constexpr int most_row_parts = 8;

/// An operand with no dimension of its own, as in a matrix times a vector, gets one of these, of extent 1.
inline constexpr int unit_m = most_dimensions;
inline constexpr int unit_n = most_dimensions + 1;
inline constexpr int dimension_slots = most_dimensions + 2;

template <class T>
using per_dimension = std::array<T, dimension_slots>;

/// The elements of a tensor over these dimensions.
template <std::size_t Count>
constexpr double count_places(dimension_set spanned, std::array<std::int64_t, Count> const& extents) {
    double count = 1;
    for (; spanned != 0; spanned &= spanned - 1) {
        count *= static_cast<double>(extents.at(std::countr_zero(spanned)));
    }
    return count;
}

struct kernel_tiling {
    per_dimension<int> tile{};
    per_dimension<int> waves{};
    per_dimension<int> cluster{};
    int stages = 1;
    /// How many workgroups share each tile's sum; with `streams`, each launch decides.
    int split = 1;
    bool streams = false;
    bool persistent = false;
    /// The dimension of the loop that a split shares, or -1.
    int summed = -1;
    /// The kernel is one loop of contractions and an epilogue, which `product_model` describes.
    bool is_plain_product = false;
    /// Its tiles were chosen for the statements of a tile program, and not for an outline.
    bool follows_statements = false;
    /// With a contraction: the dimensions that lie along m and n of the matrix instruction.
    int along_m = unit_m;
    int along_n = unit_n;
    /// With reductions: their dimension, which each workgroup loops over. Else -1.
    int reduced = -1;
    /// As in the outline.
    int parts = -1;
    /// If not 0, no call's extent along `reduced` is 0 or more than this.
    int longest_row = 0;
    /// Each tile of such a row has a workgroup, and each row a cluster, whose size the launch gives.
    bool rows_in_clusters = false;
    /// The dimensions whose tiles were chosen, not given.
    dimension_set open_tiles = 0;
    /// Likewise. Waves count as open if the schedule gave none at all.
    bool open_stages = false;
    bool open_waves = false;
    /// The open tiles that were made as long as their dimension, as a tile program's reductions need.
    dimension_set whole_tiles = 0;
    /// Addresses and arguments are computed and loaded anew for each access, as there are too many to keep. Operands
    /// do without the mover, whose tensor maps are large arguments, and relayouts take turns in LDS.
    bool frugal = false;
    /// Registers are too few even so, and every operand of a multiply goes through LDS.
    bool stages_all_operands = false;
    /// See `for_kernel`.
    bool in_lanes = false;
    scheduling_policy policy = scheduling_policy::latency;
    std::uint32_t seed = 0;
    code_options options;

    /// Then there is no loop, and the reductions and the stores share their loads.
    constexpr bool holds_rows() const {
        return longest_row != 0 && longest_row <= (rows_in_clusters ? most_row_parts : 1) * tile.at(reduced);
    }
    constexpr bool shares_rows() const { return rows_in_clusters && holds_rows(); }
    constexpr int wave_count() const {
        int count = 1;
        for (int const along : waves) {
            count *= along;
        }
        return count;
    }
    constexpr bool splits_k() const { return streams || split > 1; }
    /// One that is not yet complete has zeros.
    constexpr int cluster_along(int dimension) const { return cluster.at(dimension) > 1 ? cluster.at(dimension) : 1; }
    constexpr int cluster_size() const { return cluster_along(along_m) * cluster_along(along_n); }

    constexpr bool operator==(kernel_tiling const&) const = default;
};

/// Why a schedule cannot be used. The comments say what `need` and `limit` hold.
struct refusal {
    enum class cause : std::uint8_t {
        none,
        unknown_dimension,    // `dimension` is not in the kernel
        tile_out_of_range,    // the tile, and the largest
        waves_out_of_range,   // the waves along `dimension`, and the most
        stages_out_of_range,  // the stages, and the most
        split_out_of_range,   // the parts, and the most
        cluster_out_of_range, // the workgroups along `dimension`, or in all, and the most
        unsplittable,         // the kernel has no contraction, or has them along several dimensions
        untileable,           // the tile or waves along a dimension that takes only 1, and 1
        split_block,          // the tile, and the block that is reduced along `dimension`
        lacks_types,          // the target cannot multiply `types`
        lacks_path,           // it lacks the path whose name is in `dimension`
        indivisible_tile,     // the tile, and what it must be a multiple of
        too_many_waves,       // waves in all, and the most
        too_much_lds,         // bytes, and the most
        too_many_registers,   // registers of a work-item, and the most
        too_many_elements,    // elements of a work-item, and the most
        unlike_contractions,  // the contractions do not all span `dimension`; whatever the schedule
    };

    cause why = cause::none;
    /// Empty where no one dimension is at fault.
    std::string_view dimension;
    std::int64_t need = 0;
    std::int64_t limit = 0;
    product_types types{};

    constexpr explicit operator bool() const { return why != cause::none; }
};

constexpr std::int64_t ceil_divide(std::int64_t value, std::int64_t by) { return (value + by - 1) / by; }
constexpr std::int64_t round_up(std::int64_t value, std::int64_t to) { return ceil_divide(value, to) * to; }

constexpr std::string_view dimension_name(kernel_outline const& kernel, int dimension) {
    return dimension < unit_m ? kernel.dimensions[dimension] : std::string_view{};
}

/// Of two estimates. Their last bits depend on the compiler's flags, and must not decide.
constexpr bool is_quicker(double time, double other) { return time < other * (1 - 1e-9); }

} // namespace kernelmill::detail
