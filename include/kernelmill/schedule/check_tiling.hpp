// The rules that a tiling must meet. The compiler and the generator both check through `check_tiling`.
#pragma once

#include <kernelmill/schedule/resources.hpp>

namespace kernelmill::detail {

constexpr refusal check_support(target_info const& gpu, product_types types, code_options const& options) {
    matrix_instruction const* unit = find_instruction(gpu, types, 0);
    if (unit == nullptr) {
        return {.why = refusal::cause::lacks_types, .types = types};
    }
    if (!offers(gpu, options.operands)) {
        return {refusal::cause::lacks_path, data_path_names[static_cast<int>(options.operands)]};
    }
    return types.block != 0 && !offers(*unit, options.scales) ? refusal{refusal::cause::lacks_path, "exchange"}
                                                              : refusal{};
}

constexpr refusal check_support(kernel_outline const& kernel, target_info const& gpu, code_options const& options) {
    for (product_outline const product : kernel.products) {
        if (refusal const refused = check_support(gpu, kernel.types_of(product), options)) {
            return refused;
        }
    }
    return {};
}

constexpr bool uses_double_mma(kernel_outline const& kernel, target_info const& gpu) {
    bool found = false;
    for (product_outline const product : kernel.products) {
        found = found || instruction_for(gpu, kernel.types_of(product), 0).is_double_mma();
    }
    return found;
}

constexpr refusal check_products(kernel_outline const& kernel, target_info const& gpu, kernel_tiling const& tiling) {
    using enum refusal::cause;
    for (product_outline const product : kernel.products) {
        operand_outline const& left = kernel.operands[product.left];
        operand_outline const& right = kernel.operands[product.right];
        dimension_set const spanned = (only(tiling.along_m) | only(tiling.along_n)) & (only(unit_m) - 1);
        for (int const along : {tiling.along_m, tiling.along_n}) {
            bool const shared = (left.dimensions & right.dimensions & only(along)) != 0;
            bool const crowded =
                std::popcount(left.dimensions & spanned) > 1 || std::popcount(right.dimensions & spanned) > 1;
            if (shared || crowded) {
                return {unlike_contractions, dimension_name(kernel, along)};
            }
        }
        matrix_instruction const& unit = instruction_for(gpu, kernel.types_of(product), tiling.tile.at(left.reduced));
        // Rows in LDS are whole 32-byte swizzle units.
        int const depth = std::lcm(unit.k, depth_in(32, kernel.types_of(product)));
        for (auto const& [along, step] : {std::pair{tiling.along_m, unit.m},
                                          {tiling.along_n, with_columns(gpu, unit, tiling.tile.at(tiling.along_n)).n},
                                          {left.reduced, depth}}) {
            if (int const multiple = step * tiling.waves.at(along); tiling.tile.at(along) % multiple != 0) {
                return {indivisible_tile, dimension_name(kernel, along), tiling.tile.at(along), multiple};
            }
        }
        if (!sum_alike(unit, instruction_for(gpu, kernel.types_of(kernel.products[0]), 0))) {
            return {unlike_contractions, dimension_name(kernel, left.reduced)};
        }
    }
    return {};
}

/// The one dimension that all the contractions go along, or -1.
constexpr int summed_dimension(kernel_outline const& kernel) {
    for (operand_outline const& operand : kernel.operands) {
        if (operand.reduced != kernel.operands[0].reduced) {
            return -1;
        }
    }
    return kernel.operands.empty() ? -1 : kernel.operands[0].reduced;
}

constexpr refusal check_sharing(kernel_outline const& kernel, target_info const& gpu, kernel_tiling const& tiling) {
    using enum refusal::cause;
    for (int dimension = 0; dimension < dimension_slots; ++dimension) {
        int const most = dimension == tiling.along_m || dimension == tiling.along_n ? gpu.most_cluster : 1;
        if (tiling.cluster.at(dimension) > most) {
            return {cluster_out_of_range, dimension_name(kernel, dimension), tiling.cluster.at(dimension), most};
        }
    }
    if (tiling.cluster_size() > gpu.most_cluster) {
        return {cluster_out_of_range, {}, tiling.cluster_size(), gpu.most_cluster};
    }
    return tiling.splits_k() && summed_dimension(kernel) < 0 ? refusal{unsplittable} : refusal{};
}

constexpr refusal check_matrix_resources(kernel_outline const& kernel, target_info const& gpu,
                                         kernel_tiling const& tiling) {
    using enum refusal::cause;
    if (std::int64_t const bytes = lds_needed(kernel, gpu, tiling); bytes > gpu.lds_bytes) {
        return {too_much_lds, {}, bytes, gpu.lds_bytes};
    }
    std::int64_t const sums = accumulator_bytes(kernel, tiling) / 4 / (tiling.wave_count() * gpu.wave_size);
    std::int64_t const available = registers_with_loan(gpu, tiling.wave_count());
    if (sums > gpu.accumulator_registers) {
        return {too_many_registers, {}, sums, gpu.accumulator_registers};
    }
    if (!leaves_working_registers(gpu, tiling.wave_count(), sums)) {
        return {too_many_registers, {}, sums + working_registers, available};
    }
    return {};
}

/// Every number in `tiling` is already in range.
constexpr refusal check_tiling(kernel_outline const& kernel, target_info const& gpu, kernel_tiling const& tiling) {
    using enum refusal::cause;
    if (refusal const refused = check_sharing(kernel, gpu, tiling)) {
        return refused;
    }
    bool const multiplies = !kernel.products.empty();
    std::int64_t const most_waves = gpu.most_work_items / gpu.wave_size - (multiplies ? gpu.producer_waves : 0);
    std::int64_t waves = 1;
    std::int64_t elements = 1;
    for (int dimension = 0; dimension < dimension_slots; ++dimension) {
        bool const in_matrix = dimension == tiling.along_m || dimension == tiling.along_n;
        int const tile = tiling.tile.at(dimension);
        if (multiplies && !in_matrix && kernel.output.contains(dimension) && tile != 1) {
            return {untileable, dimension_name(kernel, dimension), tile, 1};
        }
        if (multiplies && !in_matrix && tiling.waves.at(dimension) != 1) {
            return {waves_out_of_range, dimension_name(kernel, dimension), tiling.waves.at(dimension), 1};
        }
        if (int const block = dimension < unit_m ? kernel.blocks.at(dimension) : 0; block != 0 && tile % block != 0) {
            return {split_block, dimension_name(kernel, dimension), tile, block};
        }
        waves *= waves <= most_tile ? tiling.waves.at(dimension) : 1;
        elements *= elements <= most_extent ? tile : 1;
    }
    if (waves > most_waves) {
        return {too_many_waves, {}, waves, most_waves};
    }
    if (!multiplies) {
        std::int64_t const each = ceil_divide(elements, std::gcd(elements, waves * gpu.wave_size));
        int const most = tiling.reduced < 0 ? most_lane_elements : most_lane_partials;
        return each > most ? refusal{too_many_elements, {}, each, most} : refusal{};
    }
    refusal const shape = check_products(kernel, gpu, tiling);
    return shape ? shape : check_matrix_resources(kernel, gpu, tiling);
}

} // namespace kernelmill::detail
