// Chooses the tiles, waves, stages, split and cluster of a kernel with contractions.
#pragma once

#include <kernelmill/schedule/check_tiling.hpp>
#include <kernelmill/schedule/product_candidates.hpp>
#include <kernelmill/schedule/product_time.hpp>
#include <kernelmill/schedule/tiling_search.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

class product_chooser : tiling_search {
public:
    using tiling_search::tiling_search;

    constexpr tiling_choice choose() {
        product_outline const first = kernel_.products[0];
        outer_ = own_dimension(first.left, first.right, unit_m);
        inner_ = own_dimension(first.right, first.left, unit_n);
        for (int const dimension : kernel_.output) {
            if (dimension == outer_) {
                std::swap(outer_, inner_);
            }
        }
        // With no sizes to go by, the first that fits will do.
        for (product_candidate const& next : candidates_for(first_instruction(), prefers_turned())) {
            if (!is_tile_given() && (knows_extents_ || !found_) && suits_alignment(next)) {
                try_candidate(next);
            }
        }
        for (bool const turned : {false, true}) {
            if (!found_) {
                try_tile(oriented(turned != (prefers_turned() || turns_to_transpose())), 1, 1);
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

    constexpr bool is_tile_given() const { return given_.tile.at(inner_) != 0 && given_.tile.at(outer_) != 0; }

    constexpr bool is_regular() const {
        bool regular = !kernel_.unaligned;
        for (operand_outline const& operand : kernel_.operands) {
            regular = regular && !operand.handled;
        }
        return regular;
    }

    constexpr bool suits_alignment(product_candidate const& next) const {
        return next.has(product_candidate::only_misaligned)
                   ? ranges::any_of(kernel_.operands, &operand_outline::is_misaligned)
                   : next.has(product_candidate::any_alignment) || is_regular();
    }

    /// Whether the settings that were given let the innermost dimension go along the instruction's m.
    constexpr bool may_turn() const {
        return given_.tile.at(inner_) % first_instruction().m == 0 && given_.waves.at(outer_) <= 1;
    }

    /// An instruction that reads LDS takes only its first operand from registers, where narrow elements are unpacked.
    constexpr bool prefers_turned() const {
        auto const is_narrow = [&](int along) {
            return ranges::any_of(kernel_.operands, [&](operand_outline const& input) {
                return input.narrow_bits != 0 && (input.dimensions & only(along)) != 0;
            });
        };
        return first_instruction().reads_lds() && is_narrow(inner_) && !is_narrow(outer_) && may_turn();
    }

    constexpr bool transposes(int along) const {
        return ranges::any_of(kernel_.operands, [&](operand_outline const& input) {
            return wants_transposing(first_instruction(), input) && input.inner == along;
        });
    }

    constexpr bool turns_to_transpose() const { return transposes(inner_) && !transposes(outer_) && may_turn(); }

    /// Unless it is turned, a lane's neighbouring results are neighbours in memory.
    constexpr kernel_tiling oriented(bool turned) const {
        bool const inner_is_m = (first_instruction().vector_axis() == matrix_instruction::axis_m) != turned;
        kernel_tiling tiling = given_;
        tiling.summed = summed_dimension(kernel_);
        tiling.is_plain_product = true;
        tiling.along_m = inner_is_m ? inner_ : outer_;
        tiling.along_n = inner_is_m ? outer_ : inner_;
        return tiling;
    }

    /// Where sums share the registers with everything else, and more so where the operands are there too, a larger one
    /// would spill.
    constexpr bool is_too_large(product_candidate const& next) const {
        if (gpu_.block_reads) {
            bool const is_cramped =
                kernel_.operands[0].type == element_type::f64 ||
                (kernel_.products[0].promoted != 0 && transposes_in_lanes()) ||
                (kernel_.products.size() > 1 && ranges::any_of(kernel_.operands, &operand_outline::narrow_bits));
            return next.inner * next.outer > (is_cramped ? 64 * 64 : 128 * 128);
        }
        bool const roomy = gpu_.accumulator_registers >= 256 || first_instruction().reads_lds() ||
                           (is_lone_and_plain() && next.inner * next.outer <= 128 * gpu_.usual_waves * gpu_.wave_size);
        return (!roomy || (promotes_in_lanes() && next.outer != promoted_outer)) && next.inner * next.outer > 128 * 128;
    }

    /// Or may, as ldmatrix transposes only 16-bit elements, and only those that were copied.
    constexpr bool transposes_in_lanes() const {
        return ranges::any_of(kernel_.operands, [](operand_outline const& input) {
            return (bits_of(input.type) != 16 || input.tensor < 0) && input.inner != input.reduced;
        });
    }

    /// Its loop holds only sums, fragments and the operands on their way to LDS.
    constexpr bool is_lone_and_plain() const {
        product_outline const first = kernel_.products[0];
        return kernel_.products.size() == 1 && first.promoted == 0 && first.block == 0 && is_regular() &&
               bits_of(kernel_.operands[first.left].type) <= 16 &&
               ranges::none_of(kernel_.operands, &operand_outline::narrow_bits);
    }

    /// The sums are scaled block by block, and so stay out of the accumulator registers.
    constexpr bool promotes_in_lanes() const { return kernel_.products[0].promoted != 0 && gpu_.producer_waves == 0; }
    /// What fits beside 256 then, on twice the usual waves.
    static constexpr int promoted_outer = 192;

    constexpr void try_candidate(product_candidate next) {
        matrix_instruction const& unit = first_instruction();
        if (turns_to_transpose() && next.outer % unit.m == 0) {
            next = next.turned();
        }
        // A side too short for the instruction's m goes along its n.
        bool const turned =
            prefers_turned() || turns_to_transpose() ||
            (unit.reads_lds() && (given_.tile.at(outer_) != 0 ? given_.tile.at(outer_) : next.outer) % unit.m != 0);
        kernel_tiling tiling = oriented(turned);
        bool const may_stream = knows_extents_ && tiling.split == 0 && summed_dimension(kernel_) >= 0 &&
                                tiling.options.persistent != persistence::off;
        if (next.has(product_candidate::streams) && may_stream) {
            // The model is fitted to a GPU with producers. Elsewhere only a clear gain counts.
            if (gpu_.producer_waves == 0 && !tiling.streams && !leaves_units_idle(next)) {
                return;
            }
            tiling.streams = true;
        }
        int const paired = next.has(product_candidate::inner_pair) ? inner_ : outer_;
        if (next.has(product_candidate::inner_pair | product_candidate::outer_pair) && knows_extents_ && is_regular() &&
            paired < unit_m && tiling.cluster == per_dimension<int>{}) {
            tiling.cluster.at(paired) = 2;
        }
        if (prefers_turned() &&
            next.outer * kernel_.products.size() * (kernel_.products[0].promoted != 0 ? 2 : 1) > 256) {
            return;
        }
        if (unit.reads_lds() && !turned) {
            next.inner = static_cast<int>(ceil_divide(next.inner, static_cast<std::int64_t>(kernel_.products.size())));
            next.inner /= has_room_for(unit, next) ? 1 : 2;
        }
        // A wave that also passes its operands from registers to LDS needs a second on its SIMD to hide that.
        bool const is_largest = next.inner * next.outer >= 256 * 256;
        bool const doubles_waves = is_largest && (gpu_.direct_bytes < widest_access_bytes || promotes_in_lanes());
        if (is_largest && promotes_in_lanes() && ranges::none_of(kernel_.operands, &operand_outline::narrow_bits)) {
            next.outer = promoted_outer;
        }
        if (doubles_waves && tiling.waves == per_dimension<int>{} && inner_ < unit_m && outer_ < unit_m) {
            tiling.waves.at(tiling.along_m) = 2;
            tiling.waves.at(tiling.along_n) = gpu_.usual_waves;
        }
        // With so few rows of a narrow operand, the warps could not each unpack their own.
        bool const is_too_narrow = gpu_.block_reads && next.inner < 64 &&
                                   ranges::any_of(
                                       kernel_.operands,
                                       [&](operand_outline const& input) {
                                           return input.narrow_bits != 0 && (input.dimensions & only(inner_)) != 0;
                                       });
        if (!is_too_large(next) && !is_too_narrow) {
            try_tile(tiling, next.inner, next.outer);
        }
    }

    constexpr bool leaves_units_idle(product_candidate const& next) const {
        double tiles = 1;
        for (int const dimension : kernel_.output) {
            tiles *= static_cast<double>(ceil_divide(extents_.at(dimension), dimension == inner_   ? next.inner
                                                                             : dimension == outer_ ? next.outer
                                                                                                   : 1));
        }
        return tiles < gpu_.compute_units;
    }

    /// With a wave for each block along m. Producers that move operands themselves lend no registers.
    constexpr bool has_room_for(matrix_instruction const& unit, product_candidate const& next) const {
        int const waves = std::max(1, next.outer / unit.m);
        int const available =
            is_regular() ? registers_with_loan(gpu_, waves) : registers_for_a_lane(gpu_, waves + gpu_.producer_waves);
        int const columns =
            next.inner * static_cast<int>(kernel_.products.size()) +
            (unit.trusted_depth != 0 || kernel_.products[0].promoted != 0 ? instruction_width(unit, next.inner) : 0);
        return columns * unit.accumulator_values() / unit.n +
                   (kernel_.products[0].promoted != 0 ? least_beside_short_sums : working_registers) <=
               available;
    }

    /// A step of a small tile is made longer, as each costs a wait. It need not outgrow the sum.
    constexpr int longest_row(kernel_tiling const& tiling) const {
        int const sides = tiling.tile.at(tiling.along_m) + tiling.tile.at(tiling.along_n);
        bool const is_long =
            extents_.at(kernel_.operands[0].reduced) > depth_in(128, kernel_.types_of(kernel_.products[0]));
        if (ranges::any_of(kernel_.operands, &operand_outline::narrow_bits) && is_long) {
            return longest_narrow_row(tiling.tile.at(outer_));
        }
        if (gpu_.block_reads && crowds_registers(sides)) {
            return 64;
        }
        if (first_instruction().is_double_mma() && is_long && is_regular()) {
            return 256;
        }
        if (!first_instruction().reads_lds() || sides > 192 || !is_long) {
            return 128;
        }
        return sides <= 80 && !is_regular() && !doubles_producers(kernel_, gpu_, tiling) ? 512 : 256;
    }

    /// Narrow rows need as many bytes as others do to be read at full speed.
    constexpr int longest_narrow_row(int wide_side) const {
        if (gpu_.producer_waves > 0) {
            return wide_side <= 64 ? 512 : wide_side <= 128 ? 256 : 128;
        }
        return wide_side > 32 ? 128 : gpu_.block_reads && kernel_.products.size() > 1 ? 256 : 512;
    }

    /// Whether a step of the usual length would, on mma.sync. Operands that pass through registers share them with the
    /// sums, and so do the many fragments of multiply-adds.
    constexpr bool crowds_registers(int sides) const {
        return first_instruction().family == matrix_family::multiply_adds
                   ? sides >= 128
                   : sides > 192 && bits_of(kernel_.operands[0].type) != 16 && (!is_regular() || transposes_in_lanes());
    }

    /// With producers, as many as leave some LDS for results on their way to the mover.
    constexpr int deepest(kernel_tiling const& tiling) const {
        std::int64_t const for_results = 16 * 1024;
        kernel_tiling single = completed(tiling);
        single.stages = 1;
        std::int64_t const stage = lds_needed(kernel_, gpu_, single);
        if (gpu_.counts_copies) {
            // Small tiles need more to keep the memory busy.
            std::int64_t const wanted = std::clamp<std::int64_t>(std::int64_t{48} * 1024 / stage, 3, 5);
            return static_cast<int>(std::clamp<std::int64_t>(gpu_.lds_bytes / stage, 2, wanted));
        }
        std::int64_t const room = gpu_.lds_bytes / (doubles_producers(kernel_, gpu_, tiling) ? 2 : 1) - for_results;
        std::int64_t const fitting = gpu_.producer_waves > 0 ? room / stage : 2;
        // Unpacking starts late if the first tile must queue behind many others.
        std::int64_t const enough = ranges::any_of(kernel_.operands, &operand_outline::narrow_bits)
                                        ? std::max<std::int64_t>(4, ceil_divide(std::int64_t{96} * 1024, stage))
                                        : most_stages;
        return static_cast<int>(std::clamp<std::int64_t>(std::min(fitting, enough), 2, most_stages));
    }

    constexpr void try_tile(kernel_tiling tiling, int inner_extent, int outer_extent) {
        matrix_instruction const& unit = first_instruction();
        for (auto const& [along, step] : {std::pair{tiling.along_m, unit.m}, {tiling.along_n, unit.n}}) {
            int const extent = along >= unit_m ? 1 : along == inner_ ? inner_extent : outer_extent;
            suggest(tiling.tile.at(along),
                    round_up(extent, step * (tiling.waves.at(along) != 0 ? tiling.waves.at(along) : 1)));
        }
        // A tile that the user did not ask for must leave room for two stages.
        for (int shallowest = 2; shallowest >= (inner_extent == 1 ? 1 : 2); --shallowest) {
            for (int row_bytes = longest_row(tiling); row_bytes >= 32; row_bytes /= 2) {
                kernel_tiling staged = tiling;
                for (product_outline const product : kernel_.products) {
                    suggest(staged.tile.at(kernel_.operands[product.left].reduced),
                            depth_in(row_bytes, kernel_.types_of(product)));
                }
                suggest(staged.stages, shallowest == 1 ? 1 : deepest(staged));
                if (try_waves(staged)) {
                    return;
                }
                // Half a block of scales would be scaled as a whole one is, so a stage is given up first.
                staged.stages = tiling.stages != 0 ? tiling.stages : 1;
                if (promotes_in_lanes() && row_bytes == 128 &&
                    staged.tile.at(kernel_.operands[0].reduced) <= kernel_.products[0].promoted && try_waves(staged)) {
                    return;
                }
            }
        }
    }

    /// On mma.sync, the sums of a large tile leave the usual waves room for nothing but copies and fragments.
    constexpr bool is_crowded(kernel_tiling const& tiling) const {
        matrix_instruction const& unit = first_instruction();
        bool const is_plain = unit.family == matrix_family::mma && unit.trusted_depth == 0 &&
                              kernel_.products[0].promoted == 0 && is_regular() && !tiling.streams &&
                              !transposes_in_lanes() &&
                              ranges::none_of(kernel_.operands, &operand_outline::narrow_bits);
        return gpu_.block_reads && accumulator_bytes(kernel_, tiling) >= (is_plain ? 128 : 64) * 1024;
    }

    /// The usual count of waves if it fits, else fewer, else more; each with the squarest share of the tile. Where the
    /// instruction reads LDS, one wave for each of a few blocks along m reads least.
    constexpr bool try_waves(kernel_tiling const& tiling) {
        int const blocks = tiling.tile.at(tiling.along_m) / first_instruction().m;
        int const first = first_instruction().reads_lds() && (blocks == 1 || blocks == 3)
                              ? blocks
                              : gpu_.usual_waves * (is_crowded(tiling) ? 2 : 1);
        for (int const count : {first, gpu_.usual_waves, gpu_.usual_waves / 2, 1, gpu_.usual_waves * 2, 3}) {
            kernel_tiling squarest;
            int least_edge = 0;
            for (int along_m = count; along_m >= 1; along_m /= 2) {
                kernel_tiling split = tiling;
                suggest(split.waves.at(tiling.along_m), along_m);
                suggest(split.waves.at(tiling.along_n), count / along_m);
                int const edge = wave_edge(split);
                if (least_edge == 0 || edge < least_edge) {
                    squarest = split;
                    least_edge = edge;
                }
            }
            if (consider(squarest, [this](kernel_tiling const& legal) {
                    return knows_extents_ ? product_model(kernel_, gpu_, legal).cycles(extents_) : 0;
                })) {
                return true;
            }
        }
        return false;
    }

    /// What a wave reads from LDS for each step of the sum; huge if its share is not whole instructions.
    constexpr int wave_edge(kernel_tiling const& tiling) const {
        matrix_instruction const& unit = first_instruction();
        int const rows = tiling.tile.at(tiling.along_m) / tiling.waves.at(tiling.along_m);
        int const columns = tiling.tile.at(tiling.along_n) / tiling.waves.at(tiling.along_n);
        if (tiling.tile.at(tiling.along_m) % (unit.m * tiling.waves.at(tiling.along_m)) != 0 ||
            tiling.tile.at(tiling.along_n) % (unit.n * tiling.waves.at(tiling.along_n)) != 0) {
            return 4 * most_tile;
        }
        // The layouts of f64 make the fragments along n the cheaper ones.
        if ((transposes(tiling.along_m) || unit.is_double_mma()) && tiling.waves.at(tiling.along_n) == 1) {
            return 1;
        }
        // Waves that share only the rows of a narrow operand each unpack their own.
        if (ranges::any_of(kernel_.operands, &operand_outline::narrow_bits) && tiling.waves.at(outer_) == 1 &&
            (!unit.reads_lds() || tiling.along_n == outer_)) {
            return 1;
        }
        return unit.rows_read(rows, columns);
    }

    /// Of the output's two tiled dimensions.
    int inner_ = unit_n;
    int outer_ = unit_m;
};

} // namespace kernelmill::detail
