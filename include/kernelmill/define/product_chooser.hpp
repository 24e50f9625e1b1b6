// Chooses the tiles, waves and stages of a kernel with contractions.
#pragma once

#include <kernelmill/define/tiling_search.hpp>

namespace kernelmill::detail {

class product_chooser : tiling_search {
public:
    using tiling_search::tiling_search;

    constexpr tiling_choice choose() {
        product_outline const first = kernel_.products[0];
        int outer = own_dimension(first.left, first.right, unit_m);
        int inner = own_dimension(first.right, first.left, unit_n);
        for (int const dimension : kernel_.output) {
            if (dimension == outer) {
                std::swap(outer, inner);
            }
        }
        // A lane's neighbouring results should be neighbours in memory. The other way round is a last resort.
        matrix_instruction const& unit = first_instruction();
        bool const inner_is_m = unit.vector_axis() == matrix_instruction::axis_m;
        for (bool const as_m : {inner_is_m, !inner_is_m}) {
            tiling cut = given_;
            cut.along_m = as_m ? inner : outer;
            cut.along_n = as_m ? outer : inner;
            for (auto const& [long_side, short_side] : {largest_tile(unit), {128, 128}, {64, 64}, {32, 32}}) {
                try_tile(cut, inner, long_side, short_side);
            }
            if (!found_) {
                try_tile(cut, inner, 1, 1);
            }
            if (found_) {
                break;
            }
        }
        return best_;
    }

private:
    constexpr matrix_instruction const& first_instruction() const {
        return instruction_for(gpu_, kernel_.types_of(kernel_.products[0]), 0);
    }

    /// The innermost output dimension that `operand` has and `other` lacks, unless the schedule tiles another.
    constexpr int own_dimension(int operand, int other, int otherwise) const {
        int found = otherwise;
        for (int const dimension : kernel_.output) {
            bool const own =
                (kernel_.operands[operand].dimensions & ~kernel_.operands[other].dimensions & only(dimension)) != 0;
            if (own && (given_.tile.at(dimension) > 1 || given_.tile.at(found) <= 1)) {
                found = dimension;
            }
        }
        return found;
    }

    /// Rounds of workgroups, each of which pays for its multiplies and for its loads.
    constexpr double product_time(tiling const& cut) const {
        double const units = gpu_.compute_units;
        double const count = workgroups(cut);
        double const rounds =
            count > 64 * units ? count / units
                               : static_cast<double>(ceil_divide(static_cast<std::int64_t>(count), gpu_.compute_units));
        double const rows = cut.tile.at(cut.along_m);
        double const columns = cut.tile.at(cut.along_n);
        double const multiplies_for_a_load = 48;
        return rounds * (rows * columns + multiplies_for_a_load * (rows + columns));
    }

    /// Where sums share the registers with everything else, and more so where the operands are there too, a larger one
    /// would spill.
    constexpr std::pair<int, int> largest_tile(matrix_instruction const& unit) const {
        bool const roomy = gpu_.accumulator_registers >= 256;
        return {roomy || unit.reads_lds() ? 256 : 128, roomy ? 256 : 128};
    }

    constexpr void try_tile(tiling cut, int inner, int inner_extent, int outer_extent) {
        matrix_instruction const& unit = first_instruction();
        for (auto const& [along, step] : {std::pair{cut.along_m, unit.m}, {cut.along_n, unit.n}}) {
            int const extent = along >= unit_m ? 1 : along == inner ? inner_extent : outer_extent;
            suggest(cut.tile.at(along), round_up(extent, step * (cut.waves.at(along) != 0 ? cut.waves.at(along) : 1)));
        }
        int const deepest = gpu_.producer_waves > 0 ? 4 : 2;
        // A tile that the user did not ask for must leave room for two stages.
        bool const tile_given = given_.tile.at(cut.along_m) != 0 && given_.tile.at(cut.along_n) != 0;
        for (int const shallowest : {2, 1}) {
            for (int const row_bytes : {128, 64, 32}) {
                for (int stages = deepest; stages >= shallowest && (shallowest > 1 || tile_given || inner_extent == 1);
                     --stages) {
                    tiling staged = cut;
                    suggest(staged.stages, stages);
                    for (product_outline const product : kernel_.products) {
                        suggest(staged.tile.at(kernel_.operands[product.left].reduced),
                                depth_in(row_bytes, kernel_.types_of(product)));
                    }
                    if (try_waves(staged)) {
                        return;
                    }
                }
            }
        }
    }

    /// The usual count of waves if it fits, else fewer, else more; each with the squarest share of the tile.
    constexpr bool try_waves(tiling const& cut) {
        for (int const count : {gpu_.usual_waves, gpu_.usual_waves / 2, 1, gpu_.usual_waves * 2, 3}) {
            tiling squarest;
            int least_edge = 0;
            for (int along_m = count; along_m >= 1; along_m /= 2) {
                tiling split = cut;
                suggest(split.waves.at(cut.along_m), along_m);
                suggest(split.waves.at(cut.along_n), count / along_m);
                int const edge = wave_edge(split);
                if (least_edge == 0 || edge < least_edge) {
                    squarest = split;
                    least_edge = edge;
                }
            }
            if (consider(squarest, [this](tiling const& legal) { return product_time(legal); })) {
                return true;
            }
        }
        return false;
    }

    /// What a wave reads from LDS for each step of the sum; huge if its share is not whole instructions.
    constexpr int wave_edge(tiling const& cut) const {
        matrix_instruction const& unit = first_instruction();
        int const rows = cut.tile.at(cut.along_m) / cut.waves.at(cut.along_m);
        int const columns = cut.tile.at(cut.along_n) / cut.waves.at(cut.along_n);
        if (cut.tile.at(cut.along_m) % (unit.m * cut.waves.at(cut.along_m)) != 0 ||
            cut.tile.at(cut.along_n) % (unit.n * cut.waves.at(cut.along_n)) != 0) {
            return 4 * most_tile;
        }
        // An instruction that reads LDS itself reads B again for each block along m.
        return unit.reads_lds() ? rows / unit.m * (unit.m + columns) : rows + columns;
    }
};

} // namespace kernelmill::detail
