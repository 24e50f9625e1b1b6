// The one account of what a tiling takes of LDS and registers, and of how many workgroups then share a compute unit.
#pragma once

#include <kernelmill/schedule/tiling.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>

namespace kernelmill::detail {

/// Registers that a work-item needs beside its sums, at the least.
inline constexpr int working_registers = 32;
/// Those in which short sums are gathered are free again after the loop, so fewer will do beside them.
inline constexpr int least_beside_short_sums = 24;

/// What a producer keeps when it only starts the tensor mover, and lends the others the rest.
inline constexpr int producer_registers = 40;

/// The LDS of a ring of `slots` tiles, with a barrier for "full" and one for "empty" on each.
constexpr std::int64_t ring_bytes(target_info const& gpu, std::int64_t tile_bytes, int slots) {
    return slots * (round_up(tile_bytes, gpu.lds_slot_alignment) + 2 * std::int64_t{gpu.arrival_barrier_bytes});
}

constexpr std::int64_t operand_bytes(target_info const& gpu, code_options const& options, element_type type, int rows,
                                     int depth, int slots) {
    int const row = lds_bytes_of(type, depth);
    bool const is_padded = options.operands == data_path::mover && !gpu.tensor_maps && row != 0;
    return ring_bytes(gpu, std::int64_t{rows} * (is_padded ? padded_row_bytes(row) : row), slots);
}

/// The dimension along which `operand` meets the result's tile.
constexpr int free_dimension(kernel_outline const& kernel, product_outline product, int operand,
                             kernel_tiling const& tiling) {
    auto const has = [&](int which, int dimension) {
        return (kernel.operands[which].dimensions & only(dimension)) != 0;
    };
    bool const left_is_m = has(product.left, tiling.along_m) || has(product.right, tiling.along_n) ||
                           (!has(product.left, tiling.along_n) && !has(product.right, tiling.along_m));
    return (operand == product.left) == left_is_m ? tiling.along_m : tiling.along_n;
}

/// Whether an operand that is computed from narrow elements stays narrow in LDS. Each wave then needs only its own
/// rows.
constexpr bool unpacked_in_registers(target_info const& gpu, product_types types, kernel_tiling const& tiling,
                                     operand_outline const& input, int along) {
    bool const is_a = along == tiling.along_m;
    return input.narrow_bits != 0 && tiling.tile.at(input.reduced) * input.narrow_bits % 256 == 0 &&
           tiling.waves.at(is_a ? tiling.along_n : tiling.along_m) == 1 &&
           (is_a || !instruction_for(gpu, types, 0).reads_lds());
}

/// Whether `unit` cannot read the operand from LDS as it lies, though lanes can if it goes along m.
constexpr bool wants_transposing(matrix_instruction const& unit, operand_outline const& input) {
    return unit.lanes_transpose_a() && !input.handled && input.inner >= 0 && input.inner != input.reduced;
}

constexpr std::int64_t lds_needed(kernel_outline const& kernel, target_info const& gpu, kernel_tiling const& tiling) {
    std::int64_t bytes = 0;
    std::array<dimension_set, 2 * most_contractions> counted{};
    for (product_outline const product : kernel.products) {
        int const left = free_dimension(kernel, product, product.left, tiling);
        int const right = left == tiling.along_m ? tiling.along_n : tiling.along_m;
        for (auto const& [operand, along] : {std::pair{product.left, left}, std::pair{product.right, right}}) {
            operand_outline const& input = kernel.operands[operand];
            int const depth = tiling.tile.at(input.reduced);
            if ((counted.at(operand) & only(along)) == 0) {
                counted.at(operand) |= only(along);
                bool const is_narrow = unpacked_in_registers(gpu, kernel.types_of(product), tiling, input, along);
                element_type const held = !is_narrow               ? input.type
                                          : input.narrow_bits == 4 ? element_type::u4
                                                                   : element_type::u8;
                bytes += operand_bytes(gpu, tiling.options, held, tiling.tile.at(along), depth, tiling.stages);
                // Most have a scale of two bytes for each 32 places, or less.
                bytes +=
                    is_narrow ? ring_bytes(gpu, std::int64_t{tiling.tile.at(along)} * depth / 16, tiling.stages) : 0;
            }
            if (product.promoted != 0) {
                bytes += ring_bytes(gpu, 4 * std::int64_t{tiling.tile.at(along)} * ceil_divide(depth, product.promoted),
                                    tiling.stages) /
                         2;
            }
            if (product.block != 0 && tiling.options.scales <= scale_path::lds) {
                bytes += ring_bytes(gpu, std::int64_t{tiling.tile.at(along)} * (depth / product.block), tiling.stages);
            }
        }
    }
    return bytes;
}

/// The fullest register file sets the limit, and registers are handed out in eights.
constexpr int registers_for_a_lane(target_info const& gpu, int waves) {
    int const share =
        gpu.unit_registers / (static_cast<int>(round_up(waves, gpu.register_files)) * gpu.wave_size) / 8 * 8;
    return share < gpu.lane_registers ? share : gpu.lane_registers;
}

/// What each of `waves` has when the producers lend theirs (the PTX ISA, "setmaxnreg").
constexpr int registers_with_loan(target_info const& gpu, int waves) {
    int const all = waves + gpu.producer_waves;
    int const lent = (registers_for_a_lane(gpu, all) * all - producer_registers * gpu.producer_waves) / waves / 8 * 8;
    return gpu.producer_waves > 0 && lent < gpu.lane_registers ? lent : registers_for_a_lane(gpu, all);
}

/// Along n, of each of the fewest instructions that cover so many columns; the last may be narrower.
constexpr int instruction_width(matrix_instruction const& unit, int columns) {
    return static_cast<int>(round_up(ceil_divide(columns, ceil_divide(columns, unit.widest_n)), unit.n));
}

/// Those in which an instruction that is trusted with only short sums gathers each.
constexpr int promoted_registers(matrix_instruction const& unit, kernel_tiling const& tiling) {
    return unit.trusted_depth == 0
               ? 0
               : instruction_width(unit, tiling.tile.at(tiling.along_n) / tiling.waves.at(tiling.along_n)) / unit.n *
                     unit.accumulator_values();
}

/// The bytes of one workgroup's sums.
constexpr std::int64_t accumulator_bytes(kernel_outline const& kernel, kernel_tiling const& tiling) {
    std::int64_t bytes = 0;
    for (product_outline const product : kernel.products) {
        bytes += bytes_of(kernel.types_of(product).sum());
    }
    return bytes * tiling.tile.at(tiling.along_m) * tiling.tile.at(tiling.along_n);
}

/// Whether so many registers of accumulators, in each work-item, leave it enough to work with.
constexpr bool leaves_working_registers(target_info const& gpu, int waves, std::int64_t accumulators) {
    return accumulators + working_registers <= registers_with_loan(gpu, waves);
}

/// Producers wait for the loads of a misaligned operand. Where a small tile leaves registers for it, those of a second
/// workgroup double what is on its way.
constexpr bool doubles_producers(kernel_outline const& kernel, target_info const& gpu, kernel_tiling const& tiling) {
    return gpu.producer_waves > 0 && kernel.products.size() == 1 &&
           tiling.tile.at(tiling.along_m) + tiling.tile.at(tiling.along_n) <= 80 &&
           ranges::any_of(kernel.operands, &operand_outline::is_misaligned) &&
           ranges::all_of(kernel.operands,
                          [](operand_outline const& input) { return !input.handled || input.is_misaligned(); });
}

/// How many run at once, if each takes so many bytes of LDS and so many registers in all. At least 1.
constexpr int workgroups_on_unit(target_info const& gpu, std::int64_t lds_bytes, std::int64_t registers, int most) {
    std::int64_t const by_lds = gpu.lds_bytes / std::max<std::int64_t>(1, lds_bytes);
    return static_cast<int>(std::clamp<std::int64_t>(std::min(by_lds, gpu.unit_registers / registers), 1, most));
}

} // namespace kernelmill::detail
