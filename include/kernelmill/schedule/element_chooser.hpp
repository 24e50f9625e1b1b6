// Chooses the tiles and waves of a kernel without contractions, which memory limits.
#pragma once

#include <kernelmill/schedule/tiling_search.hpp>

namespace kernelmill::detail {

class element_chooser : tiling_search {
public:
    using tiling_search::tiling_search;

    constexpr tiling_choice choose() {
        find_walked_dimensions();
        if (!try_rows_in_clusters() && !try_whole_rows() && !try_long_rows() && !try_squares()) {
            try_strips();
        }
        if (!found_) {
            consider(with_waves(given_, gpu_.usual_waves));
        }
        if (found_ && fits_whole_rows(best_.tiling)) {
            best_.tiling.rows_in_clusters = suits_clusters(best_.tiling);
            best_.tiling.longest_row = longest_row(best_.tiling);
        }
        return best_;
    }

private:
    /// The registers that a work-item should give to the rows that it holds, and the most that it may.
    static constexpr int usual_row_registers = 32;
    static constexpr int most_row_registers = 64;

    constexpr void find_walked_dimensions() {
        for (int const dimension : kernel_.output) {
            if (dimension != kernel_.reduced && dimension != kernel_.parts) {
                walked_.push_back(dimension);
            }
        }
        // The reduced dimension is one of the innermost two, in the order of its tensor.
        if (kernel_.reduced >= 0) {
            walked_.push_back(kernel_.reduced);
            if (!kernel_.reduces_rows && walked_.size() > 1) {
                std::swap(walked_[walked_.size() - 2], walked_.back());
            }
        }
    }

    /// Unless the schedule gives any.
    constexpr kernel_tiling with_waves(kernel_tiling tiling, std::int64_t count) const {
        for (int const waves : given_.waves) {
            count = waves != 0 ? 0 : count;
        }
        if (!walked_.empty()) {
            suggest(tiling.waves.at(walked_.back()), count);
        }
        return tiling;
    }

    /// A tile of about `elements`: at most `row` along the innermost dimension, and the rest along `outer`, if any.
    constexpr kernel_tiling with_tile(kernel_tiling tiling, std::int64_t elements, std::int64_t row, int outer) const {
        auto const room = [&] {
            std::int64_t left = elements;
            for (int const tile : tiling.tile) {
                left = ceil_divide(left, tile != 0 ? tile : 1);
            }
            return left;
        };
        for (int const dimension : walked_) {
            int const block = kernel_.blocks.at(dimension);
            std::int64_t const fitting = row < room() ? row : room();
            suggest(tiling.tile.at(dimension), dimension == walked_.back() && fitting > block ? fitting : block);
        }
        // What a dimension of a few places cannot use goes to the one outside it.
        int const few = 4;
        if (outer >= 0 && outer == second_innermost() && knows_extents_ && kernel_.reduced < 0) {
            for (std::size_t at = walked_.size() - 2;
                 at > 0 && extents_.at(outer) <= few && room() > few && has_places_outside(at); --at) {
                suggest(tiling.tile.at(outer), extents_.at(outer) > 1 ? few : 1);
                outer = walked_[at - 1];
            }
        }
        if (outer >= 0) {
            suggest(tiling.tile.at(outer), room());
        }
        return tiling;
    }

    constexpr bool has_places_outside(std::size_t place) const {
        bool found = false;
        for (std::size_t at = 0; at < place; ++at) {
            found = found || extents_.at(walked_[at]) > 64;
        }
        return found;
    }

    constexpr int second_innermost() const { return walked_.size() > 1 ? walked_[walked_.size() - 2] : -1; }

    /// In the whole workgroup. It stops growing where no GPU has as many.
    constexpr std::int64_t row_registers(kernel_tiling const& tiling) const {
        std::int64_t registers = kernel_.row_registers;
        for (int const tile : tiling.tile) {
            registers *= registers <= most_extent ? tile : 1;
        }
        return registers;
    }

    /// The longest row that one workgroup can hold.
    constexpr int longest_held_row() const {
        return usual_row_registers * gpu_.most_work_items /
               static_cast<int>(std::bit_ceil(static_cast<unsigned>(kernel_.row_registers)));
    }

    /// A row that is also stored can go to a cluster, if a tile is a large part of just one row.
    constexpr bool suits_clusters(kernel_tiling const& tiling) const {
        int const part = tiling.tile.at(kernel_.reduced);
        return gpu_.most_cluster >= most_row_parts && kernel_.reduces_rows &&
               kernel_.output.contains(kernel_.reduced) && 2 * part >= longest_held_row() &&
               row_registers(tiling) == std::int64_t{kernel_.row_registers} * part;
    }

    constexpr int longest_row(kernel_tiling const& tiling) const {
        return (suits_clusters(tiling) ? most_row_parts : 1) * tiling.tile.at(kernel_.reduced);
    }

    constexpr bool fits_whole_rows(kernel_tiling const& tiling) const {
        if (kernel_.reduced < 0 || kernel_.parts >= 0 || !knows_extents_) {
            return false;
        }
        std::int64_t const registers = row_registers(tiling);
        std::int64_t const extent = extents_.at(kernel_.reduced);
        return extent > 0 && extent <= longest_row(tiling) &&
               registers <= std::int64_t{most_row_registers} * tiling.wave_count() * gpu_.wave_size &&
               registers <= gpu_.unit_registers / 2;
    }

    /// A row that stays in registers is read once, however many reductions and stores need it.
    constexpr bool try_whole_rows() {
        if (!kernel_.reduces_rows || kernel_.parts >= 0 || !knows_extents_) {
            return false;
        }
        // Short rows come in steps of four, which keeps the kernels few.
        std::int64_t row = 32;
        while (row < extents_.at(kernel_.reduced)) {
            row *= row < 512 ? 4 : 2;
        }
        if (row > most_tile) {
            return false;
        }
        // The masked places past a row's end take time too, and many models have rows a little longer than 4096.
        row = row == 8192 && extents_.at(kernel_.reduced) <= 6144 ? 6144 : row;
        kernel_tiling tiling = given_;
        suggest(tiling.tile.at(kernel_.reduced), row);
        tiling = with_tile(tiling, 2048, row, second_innermost());
        int waves = 1;
        while (waves * gpu_.wave_size < gpu_.most_work_items &&
               row_registers(completed(tiling)) > std::int64_t{usual_row_registers} * waves * gpu_.wave_size) {
            waves *= 2;
        }
        tiling = completed(with_waves(tiling, waves));
        return fits_whole_rows(tiling) && consider(tiling);
    }

    /// Small parts are best, as one workgroup can then load while another on its compute unit waits for its cluster.
    constexpr bool try_rows_in_clusters() {
        for (auto const& [eighths, on_unit] : {std::pair{4, 2}, {5, 2}, {8, 1}}) {
            if (kernel_.reduced >= 0 && !found_ && extents_.at(kernel_.reduced) > longest_held_row() / 4) {
                int const part = longest_held_row() / 8 * eighths;
                int const waves = gpu_.most_work_items / gpu_.wave_size / on_unit;
                if (kernel_tiling const tiling = completed(with_waves(with_tile(given_, part, part, -1), waves));
                    fits_whole_rows(tiling) && suits_clusters(tiling)) {
                    consider(tiling);
                }
            }
        }
        return found_;
    }

    /// A row that is too long for that is read again, so few and large workgroups leave more of it in the cache.
    constexpr bool try_long_rows() {
        int const row = longest_held_row();
        return kernel_.reduces_rows && kernel_.parts < 0 && kernel_.output.contains(kernel_.reduced) &&
               extents_.at(kernel_.reduced) > row && given_.tile.at(kernel_.reduced) == 0 &&
               consider(with_waves(with_tile(given_, row, row, -1), gpu_.most_work_items / gpu_.wave_size));
    }

    /// Each tensor is read or written along its own innermost dimension, so both need a long side of the tile.
    constexpr bool try_squares() {
        if (kernel_.transposed < 0 || kernel_.reduced >= 0) {
            return false;
        }
        int const side = kernel_.element_bytes < 4 ? 128 : 64;
        // A long, thin tile is only for an extent that would leave most of a square empty.
        for (int const row : {side, side * side / 8, 8}) {
            consider(
                with_waves(with_tile(given_, std::int64_t{side} * side, row, kernel_.transposed), gpu_.usual_waves),
                [&](kernel_tiling const& legal) { return workgroups(legal) * (row == side ? 1 : 2); });
        }
        return found_;
    }

    /// Tiles of one size, from a long row to a short one. Of equals the first wins: the fewer rows a workgroup has, the
    /// likelier a later loop finds them still in the cache.
    constexpr void try_strips() {
        int const elements = kernel_.reduced < 0 || (kernel_.parts >= 0 && kernel_.reduces_rows) ? 2048 : 4096;
        for (int const row : {elements, 256, 32, 4}) {
            if (!walked_.empty()) {
                consider(with_waves(with_tile(given_, elements, row, second_innermost()), gpu_.usual_waves),
                         [this](kernel_tiling const& legal) { return strip_time(legal); });
            }
        }
    }

    /// Tiles in all; but a long loop in too few workgroups to fill the GPU takes as long as if it were full, and each
    /// cut through a row costs about a cache line.
    constexpr double strip_time(kernel_tiling const& tiling) const {
        double const count = workgroups(tiling);
        double const full = 4.0 * gpu_.compute_units;
        double const row_bytes = static_cast<double>(tiling.tile.at(walked_.back())) * kernel_.element_bytes;
        return (tiling.reduced < 0 ? count : (count < full ? full : count) * tiles_along(tiling, tiling.reduced)) *
               (tiles_along(tiling, walked_.back()) > 1 ? 1 + 128 / row_bytes : 1);
    }

    /// The dimensions that tiles span, outermost first.
    bounded_vector<int, most_axes + 1> walked_;
};

} // namespace kernelmill::detail
