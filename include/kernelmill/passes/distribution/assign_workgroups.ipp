#include <kernelmill/passes/distribution/assign_workgroups.hpp>
#include <kernelmill/schedule/work_shares.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

inline formula clusters_along(kernel_graph& data, int number) {
    int const span = data.tiling.cluster_along(number);
    return (data.tile_count(number) + (span - 1)) / span;
}

/// Sets the tile's number, and returns the indices of a cluster along m and n. A cluster at an edge may have
/// workgroups whose tiles lie outside.
inline std::array<coordinate_id, 2> place_clusters(kernel_graph& data) {
    std::array const numbers{data.tiling.along_m, data.tiling.along_n};
    std::array indices{data.dimension(numbers[0]).tile_index, data.dimension(numbers[1]).tile_index};
    data.tile_number = data.workgroup;
    if (data.tiling.cluster_size() == 1) {
        return indices;
    }
    auto const digits = data.split(data.workgroup, {data.tiling.cluster_along(numbers[0]),
                                                    data.tiling.cluster_along(numbers[1]), kernel_graph::rest});
    data.tile_number = digits[2];
    for (std::size_t side = 0; side < numbers.size(); ++side) {
        if (int const span = data.tiling.cluster_along(numbers.at(side)); span > 1) {
            coordinate_id const tile = std::exchange(indices.at(side), data.add_index("cluster"));
            data.add_transform(
                transform::join{tile, {indices.at(side), digits[side]}, {data.number(span), data.number(1)}});
        }
    }
    return indices;
}

/// The index that the grid counts along a dimension. Where a loop's end follows the tile, as under a causal mask, the
/// later tiles have most work. They go first, so that short ones fill the last round.
inline coordinate_id counted_index(kernel_graph& data, int number, coordinate_id tile) {
    auto const ends_by_tile = [&](tile_sweep const& sweep) {
        return sweep.end_place && ranges::count(data.pool.coordinates_in(sweep.end_place), tile) != 0;
    };
    if (data.dimension(number).tile == 1 || ranges::none_of(data.sweeps, ends_by_tile)) {
        return tile;
    }
    data.work_of_tiles = number == data.grid[0] ? tile_work::falling : tile_work::falling_repeatedly;
    coordinate_id const counted = data.add_index("from the last");
    data.add_transform(transform::reversal{counted, tile, data.tile_count(number)});
    return counted;
}

KERNELMILL_INLINE void assign_workgroups::apply(kernel_graph& data) {
    dimension_list const& output = data.grid;
    int const m = data.tiling.along_m;
    int const n = data.tiling.along_n;
    bool const banded = output.contains(m) && output.contains(n);
    auto const [along_m, along_n] = place_clusters(data);

    // Those that share a sum have no operand in common, and their tiles are not numbered as they are.
    bool const gains = banded && !data.tiling.splits_k();
    int const chiplets = data.tiling.options.chiplets != 0 && !data.tiling.shares_rows() ? data.tiling.options.chiplets
                         : gains                                                         ? data.gpu->chiplets
                                                                                         : 1;
    transform::split grid{chiplets > 1 ? data.add_index("collected workgroup") : data.tile_number};
    formula count = data.number(1).as(value_type::u64);
    if (data.tiling.shares_rows()) {
        grid.parts.push_back(data.dimension(data.tiling.reduced).tile_index);
        grid.sizes.push_back(data.tile_count(data.tiling.reduced));
        count = data.tile_count(data.tiling.reduced).as(value_type::u64);
    }
    if (banded) {
        grid.parts.push_back(data.add_index("matrix tile"));
        grid.sizes.push_back(clusters_along(data, m) * clusters_along(data, n));
        data.add_transform(transform::bands{
            grid.parts[0], along_m, along_n, clusters_along(data, m), clusters_along(data, n),
            data.tiling.options.band != 0 ? data.tiling.options.band : usual_band(*data.gpu, data.tiling, chiplets)});
    }
    for (std::size_t axis = output.size(); axis-- > 0;) {
        int const number = output[axis];
        count = count * clusters_along(data, number).as(value_type::u64);
        if (!banded || (number != m && number != n)) {
            grid.parts.push_back(counted_index(data, number,
                                               number == m   ? along_m
                                               : number == n ? along_n
                                                             : data.dimension(number).tile_index));
            grid.sizes.push_back(clusters_along(data, number));
        }
    }
    if (!grid.sizes.empty()) {
        grid.sizes.back() = {};
    }
    data.add_transform(grid);
    data.tiles = count;
    data.workgroups = count * data.tiling.cluster_size();
    if (chiplets > 1) {
        data.add_transform(transform::chiplet_remap{data.tile_number, grid.whole, count.as(value_type::u32), chiplets});
    }
    for (int const unit : {unit_m, unit_n}) {
        data.add_transform(transform::join{data.dimension(unit).tile_index});
    }
}

} // namespace kernelmill::detail
