// An estimate, in cycles, of the time that a contraction takes under a tiling: the steps of the busiest workgroup, the
// traffic of the last cache, and that of the memory. The constants are fitted to times on an H100.
#pragma once

#include <kernelmill/schedule/resources.hpp>
#include <kernelmill/schedule/work_shares.hpp>

#include <initializer_list>

namespace kernelmill::detail {

/// Of limits that overlap, but not perfectly: the root of the sum of their powers.
constexpr double soft_maximum(int power, std::initializer_list<double> limits) {
    double largest = 0;
    for (double const limit : limits) {
        largest = limit > largest ? limit : largest;
    }
    auto const raised = [](double base, int times) {
        double result = 1;
        for (; times > 0; --times) {
            result *= base;
        }
        return result;
    };
    double sum = 0;
    for (double const limit : limits) {
        sum += largest > 0 ? raised(limit / largest, power) : 1;
    }
    double root = 1.2;
    for (int round = 0; round < 3; ++round) {
        root -= (raised(root, power) - sum) / (power * raised(root, power - 1));
    }
    return largest * root;
}

/// Of one compute unit.
constexpr double multiplies_a_cycle(target_info const& gpu, matrix_instruction const& unit, element_type type) {
    return bits_of(type) <= 16 || unit.is_tf32 ? gpu.speeds.multiplies * 16 / lds_bits_of(type) : 128;
}

class product_model {
public:
    constexpr product_model(kernel_outline const& kernel, target_info const& gpu, kernel_tiling const& tiling)
        : kernel_(kernel), gpu_(gpu), tiling_(tiling),
          unit_(instruction_for(gpu, kernel.types_of(kernel.products[0]), 0)),
          sums_(static_cast<double>(accumulator_bytes(kernel, tiling))), on_unit_(occupancy()) {
        for (operand_outline const& operand : kernel.operands) {
            double const bytes = row_bytes(operand) * narrowing(operand) * tiling.tile.at(own_dimension(operand));
            step_bytes_ += bytes;
            handles_ = handles_ || is_handled(operand);
            filling_ += bytes * filling_cost(operand) / gpu.speeds.intake;
        }
    }

    constexpr work_rule rule() const {
        double const step = step_cycles(on_unit_);
        bool const stores_by_tensor_copy = unit_.reads_lds() && !kernel_.unaligned && !kernel_.output.empty() &&
                                           tiling_.along_n == kernel_.output.back();
        double const epilogue_bytes_a_cycle = stores_by_tensor_copy ? 128 : 15;
        double const partial_bytes_a_cycle = 33;
        double const meeting_cycles = 4800;
        double const straying_cost = 0.12;
        return {tiling_.split,
                tiling_.streams,
                tiling_.persistent,
                tiling_.cluster_size(),
                on_unit_,
                tiling_.options.most_workgroups,
                sums_ / epilogue_bytes_a_cycle / step,
                sums_ / partial_bytes_a_cycle / step,
                meeting_cycles / step,
                straying_cost * step_bytes_ / gpu_.speeds.memory / step};
    }

    constexpr double cycles(per_dimension<std::int64_t> const& extents) const {
        double tiles = 1;
        for (int const dimension : kernel_.output) {
            tiles *= spans(extents, dimension);
        }
        std::int64_t const steps =
            ceil_divide(extents.at(kernel_.operands[0].reduced), tiling_.tile.at(kernel_.operands[0].reduced));
        work_shares const shares =
            work_sharer(rule(), gpu_.compute_units,
                        static_cast<std::int64_t>(tiles < most_extent ? tiles : most_extent), steps)
                .shares();
        std::int64_t const crowd = ceil_divide(shares.clusters * tiling_.cluster_size(), gpu_.compute_units);
        double const busiest =
            shares.time * step_cycles(crowd < on_unit_ ? static_cast<int>(crowd) : on_unit_) + filling_ / 2;
        double const cache =
            cache_bytes(extents, tiles, shares.shared_tiles != 0) / (gpu_.speeds.cache * gpu_.compute_units);
        double const memory = memory_bytes(extents, tiles <= static_cast<double>(shares.clusters)) /
                              (gpu_.speeds.memory * gpu_.compute_units);
        double const starting = (tiling_.cluster_size() > 1 ? 370 : 0) + (tiling_.splits_k() ? 500 : 0);
        return (starting + soft_maximum(3, {busiest + 0.24 * cache, cache, memory})) * (spills() ? 2 : 1);
    }

private:
    constexpr int own_dimension(operand_outline const& operand) const {
        return (operand.dimensions & only(tiling_.along_m)) != 0                                ? tiling_.along_m
               : (operand.dimensions & only(tiling_.along_n)) != 0 || tiling_.along_n >= unit_m ? tiling_.along_n
                                                                                                : tiling_.along_m;
    }
    constexpr bool is_handled(operand_outline const& operand) const {
        return operand.handled || (wants_transposing(unit_, operand) && operand.inner != tiling_.along_m);
    }
    /// The registers in which short sums are gathered may leave too few.
    constexpr bool spills() const {
        int const gathering = promoted_registers(unit_, tiling_);
        return gathering != 0 && accumulator_bytes(kernel_, tiling_) / 4 / (tiling_.wave_count() * gpu_.wave_size) +
                                         gathering + least_beside_short_sums >
                                     registers_with_loan(gpu_, tiling_.wave_count());
    }

    /// What is left of an operand's bytes if it is unpacked from narrow elements.
    static constexpr double narrowing(operand_outline const& operand) {
        return operand.narrow_bits != 0 ? operand.narrow_bits / 16.0 : 1;
    }
    constexpr double row_bytes(operand_outline const& operand) const {
        return lds_bytes_of(operand.type, tiling_.tile.at(operand.reduced));
    }
    constexpr double spans(per_dimension<std::int64_t> const& extents, int dimension) const {
        return static_cast<double>(
            ceil_divide(extents.at(dimension), tiling_.tile.at(dimension) * tiling_.cluster_along(dimension)));
    }

    /// The mover is far slower with rows that are shorter than a line of the cache.
    constexpr double filling_cost(operand_outline const& operand) const {
        int const own = own_dimension(operand);
        if (is_handled(operand)) {
            return gpu_.producer_waves > 0 ? 16.0 / on_unit_ : 3;
        }
        double const parts =
            128.0 / std::gcd(128, lds_bytes_of(operand.type, tiling_.tile.at(own) / tiling_.waves.at(own)));
        return operand.inner == own && unit_.reads_lds() && parts > 1 ? 2.5 * parts : 1;
    }

    /// With producers, deep rings mostly hide what other workgroups would.
    constexpr int occupancy() const {
        std::int64_t const registers =
            accumulator_bytes(kernel_, tiling_) / 4 + 3 * working_registers * tiling_.wave_count() * gpu_.wave_size;
        int const most = gpu_.producer_waves == 0 ? 4 : doubles_producers(kernel_, gpu_, tiling_) ? 2 : 1;
        return workgroups_on_unit(gpu_, lds_needed(kernel_, gpu_, tiling_), registers, most);
    }

    /// While a compute unit runs so many workgroups.
    constexpr double step_cycles(int crowd) const {
        double const rows = static_cast<double>(tiling_.tile.at(tiling_.along_m)) / tiling_.waves.at(tiling_.along_m);
        double const columns =
            static_cast<double>(tiling_.tile.at(tiling_.along_n)) / tiling_.waves.at(tiling_.along_n);
        double const lds_bytes_a_cycle = 128;
        double multiplying = 0;
        double reading = 0;
        for (product_outline const product : kernel_.products) {
            operand_outline const& left = kernel_.operands[product.left];
            double const speed = multiplies_a_cycle(gpu_, unit_, left.type);
            multiplying += rows * columns * tiling_.wave_count() * tiling_.tile.at(left.reduced) / speed;
            reading += tiling_.wave_count() * unit_.rows_read(rows, columns) * row_bytes(left) / lds_bytes_a_cycle;
        }
        // Unpacking takes about three instructions for each element, of which the matrix unit hides half.
        for (operand_outline const& operand : kernel_.operands) {
            multiplying += operand.narrow_bits == 0
                               ? 0
                               : 1.5 * tiling_.tile.at(own_dimension(operand)) * tiling_.tile.at(operand.reduced) / 128;
        }
        // A wave that is alone on its SIMD multiplies nothing while it passes operands from registers to LDS.
        bool const stalls =
            gpu_.direct_bytes < widest_access_bytes && crowd * tiling_.wave_count() <= gpu_.register_files;
        // Where both halves of a wave read every fragment, the timing model shows some of that time uncovered.
        multiplying += unit_.repeats_operands ? 0.4 * std::max(0.0, 2 * reading - multiplying / 4) : 0;
        double const working =
            (multiplying > reading ? multiplying : reading) + (stalls ? 1.25 * step_bytes_ / lds_bytes_a_cycle : 0);
        double const latency = 1700;
        // A producer that moves an operand itself waits for each tile's loads.
        int const ahead = gpu_.producer_waves == 0          ? tiling_.stages
                          : handles_ || tiling_.stages == 1 ? 1
                                                            : tiling_.stages - 1;
        return soft_maximum(4, {crowd * working, promoting_cycles(working), crowd * filling_, latency / ahead});
    }

    /// A wave that waits for each short sum leaves the matrix unit to the others meanwhile. Scales add to the wait.
    constexpr double promoting_cycles(double working) const {
        int const registers = promoted_registers(unit_, tiling_);
        if (registers == 0 || !unit_.reads_lds()) {
            return 0;
        }
        double const rounds = sums_ / 4 / (tiling_.wave_count() * gpu_.wave_size) / registers *
                              tiling_.tile.at(kernel_.operands[0].reduced) / unit_.trusted_depth;
        return working / tiling_.wave_count() + rounds * ((kernel_.products[0].promoted != 0 ? 200 : 100) + registers);
    }

    constexpr double cache_bytes(per_dimension<std::int64_t> const& extents, double tiles, bool shared) const {
        double bytes = 0;
        for (operand_outline const& operand : kernel_.operands) {
            int const own = own_dimension(operand);
            // Neighbours along m ask for the same lines at the same time, and many such requests merge.
            bool const merges =
                own == tiling_.along_n && tiling_.cluster_size() == 1 && !shared && spans(extents, tiling_.along_m) > 1;
            bool const straddles = operand.inner >= 0 && extents.at(operand.inner) * bits_of(operand.type) % 1024 != 0;
            bytes += tiles / spans(extents, own) * static_cast<double>(extents.at(own) * extents.at(operand.reduced)) *
                     bits_of(operand.type) * narrowing(operand) / 8 * (merges ? 0.54 : 1) * (straddles ? 1.85 : 1);
        }
        return bytes;
    }

    /// What is read again in a later round must stay in the cache, and displaces what has to be written back.
    constexpr double memory_bytes(per_dimension<std::int64_t> const& extents, bool in_one_round) const {
        double bytes = kernel_.element_bytes;
        for (int const dimension : kernel_.output) {
            bytes *= static_cast<double>(extents.at(dimension));
        }
        for (operand_outline const& operand : kernel_.operands) {
            int const other = own_dimension(operand) == tiling_.along_m ? tiling_.along_n : tiling_.along_m;
            bool const stays =
                !in_one_round &&
                spans(extents, other) > (other == tiling_.along_m ? usual_band(gpu_, tiling_, gpu_.chiplets) : 1);
            bytes += count_places(operand.dimensions, extents) * bits_of(operand.type) * narrowing(operand) / 8 *
                     (stays ? 1.3 : 1);
        }
        return bytes;
    }

    kernel_outline const& kernel_;
    target_info const& gpu_;
    kernel_tiling const& tiling_;
    matrix_instruction const& unit_;
    double sums_;
    int on_unit_;
    bool handles_ = false;
    double step_bytes_ = 0;
    /// The cycles that those take to reach LDS.
    double filling_ = 0;
};

} // namespace kernelmill::detail
