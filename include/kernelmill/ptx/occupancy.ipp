#include <kernelmill/passes/staging/matrix_layouts.hpp>
#include <kernelmill/ptx/occupancy.hpp>
#include <kernelmill/schedule/product_time.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail::ptx {

inline auto count_tiles_that(kernel_graph const& data, bool (*suits)(coord::tile const&)) {
    return ranges::count_if(data.coordinates, [&](coordinate_node const& node) {
        auto const* tile = held_if<coord::tile>(node.kind);
        return tile != nullptr && suits(*tile);
    });
}

KERNELMILL_INLINE launch_bounds bounds_of(kernel_graph const& data) {
    target_info const& gpu = *data.gpu;
    if (data.tiling.shares_rows()) {
        // Left to itself, the assembler leaves too little room for workgroups that wait for their cluster.
        return {.on_unit = gpu.most_work_items / (data.waves * gpu.wave_size), .cluster = 0};
    }
    launch_bounds bounds{.cluster = data.tiling.cluster_size()};
    int const sums = data.accumulator_registers();
    bool const is_short_of_registers = registers_for_a_lane(gpu, data.waves) < gpu.lane_registers;
    if (sums != 0 && gpu.producer_waves > 0) {
        bounds.on_unit =
            data.tiling.is_plain_product ? product_model(data.outline(), gpu, data.tiling).rule().on_unit : 1;
    } else if (count_tiles_that(data, [](coord::tile const& tile) { return tile.mixed_use; }) != 0) {
        // Sums beside element-wise work want all the registers that one workgroup can have. Told nothing, the
        // assembler takes that too, and spills less.
        bounds.limits_work_items = gpu.producer_waves > 0 || is_short_of_registers;
        bounds.on_unit = bounds.limits_work_items ? 1 : 0;
    } else if (sums != 0 && sums < 128) {
        bounds.limits_work_items = is_short_of_registers;
    }
    return bounds;
}

KERNELMILL_INLINE bool fills_registers(kernel_graph const& data, op::multiply_fragments const& product) {
    // Each short sum has registers of its own too.
    if (summed_apart(data, product) != 0) {
        return true;
    }
    // The loop of a lone product of 16-bit tensors fits as it is, and would be 4% slower.
    if (bits_of(product.types.a) == 16 && !product.whole_a && !product.whole_b &&
        count_tiles_that(data, [](coord::tile const& tile) { return tile.accumulator_group != 0; }) == 1) {
        return false;
    }
    // In a plain product, a whole operand is one that is being unpacked.
    int const for_indices = data.tiling.is_plain_product && (product.whole_a || product.whole_b) ? 120 : 40;
    int room = registers_for_a_lane(*data.gpu, data.waves) - data.accumulator_registers() - for_indices;
    for (coordinate_id const which : data.rings) {
        // The address of each copy in a trip.
        auto const& ring = data.at<coord::ring>(which);
        room -= ring.slots > 1 ? 2 * ring.slot_bytes / widest_access_bytes / data.work_items() : 0;
    }
    int slice = 0;
    for (auto const& [operand, is_whole] : {std::pair{product.a, product.whole_a}, {product.b, product.whole_b}}) {
        auto const& tile = data.at<coord::tile>(operand);
        int const registers = count_of(tile.layout.values) * bytes_of(tile.type) / 4;
        room -= is_whole ? registers : 0;
        slice += is_whole ? 0 : registers;
    }
    int const depth = slices_of(data, product).depth;
    int const together = std::max(1, room / std::max(1, slice));
    return together < data.dimension(product.k).tile / depth && (product.first / depth + 1) % together == 0;
}

} // namespace kernelmill::detail::ptx
