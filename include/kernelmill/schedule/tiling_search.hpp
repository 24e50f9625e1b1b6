// What every search for a tiling shares: the schedule's own settings, and the best completion of them so far.
#pragma once

#include <kernelmill/schedule/check_tiling.hpp>
#include <kernelmill/schedule/tiling.hpp>

namespace kernelmill::detail {

/// The extent of each dimension in one call.
using extents_by_dimension = std::array<std::int64_t, most_dimensions>;

struct tiling_choice {
    kernel_tiling tiling;
    /// Where nothing fits: what is wrong with the most modest way to complete the schedule, which `tiling` then holds.
    refusal refused;
};

/// With zeros where the schedule is silent.
constexpr kernel_tiling given_tiling(kernel_outline const& kernel, schedule const& wanted) {
    kernel_tiling given;
    for (std::size_t dimension = 0; dimension < kernel.dimensions.size(); ++dimension) {
        dimension_settings const entry = wanted.settings.find(kernel.dimensions[dimension]);
        given.tile.at(dimension) = static_cast<int>(entry.tile.value);
        given.waves.at(dimension) = static_cast<int>(entry.waves.value);
        given.cluster.at(dimension) = static_cast<int>(entry.cluster.value);
        given.open_tiles |= entry.tile.given ? 0 : only(static_cast<int>(dimension));
    }
    given.stages = static_cast<int>(wanted.stages());
    given.open_stages = given.stages == 0;
    given.open_waves = given.waves == per_dimension<int>{};
    given.split = static_cast<int>(wanted.split());
    given.streams = wanted.is_stream_k();
    given.policy = wanted.policy();
    given.seed = wanted.seed();
    given.options = wanted.options();
    return given;
}

/// Of the grid.
template <class Extents>
constexpr double count_tiles(kernel_outline const& kernel, kernel_tiling const& tiling, Extents const& extents) {
    double count = 1;
    for (int const dimension : kernel.output) {
        count *= dimension != tiling.reduced
                     ? static_cast<double>(ceil_divide(extents.at(dimension), tiling.tile.at(dimension)))
                     : 1;
    }
    return count;
}

/// With `gains`, workgroups persist unless the schedule says otherwise.
constexpr bool persists(kernel_tiling const& tiling, bool gains) {
    persistence const wanted = tiling.options.persistent;
    return tiling.split == 1 && (tiling.streams || (wanted == persistence::chosen ? gains : wanted == persistence::on));
}

/// A chooser tries a short list of completions, and this keeps the legal one with the least estimated time.
class tiling_search {
public:
    constexpr tiling_search(kernel_outline const& kernel, target_info const& gpu, schedule const& wanted,
                            extents_by_dimension const* extents)
        : kernel_(kernel), gpu_(gpu), given_(given_tiling(kernel, wanted)), knows_extents_(extents != nullptr) {
        std::int64_t const unknown_extent = 4096;
        extents_.fill(1);
        for (std::size_t dimension = 0; dimension < kernel.dimensions.size(); ++dimension) {
            extents_.at(dimension) = extents != nullptr ? extents->at(dimension) : unknown_extent;
        }
        given_.reduced = kernel.reduced;
        given_.parts = kernel.parts;
    }

protected:
    static constexpr void suggest(int& number, std::int64_t otherwise) {
        number = number != 0 ? number : static_cast<int>(otherwise);
    }

    constexpr double tiles_along(kernel_tiling const& tiling, int dimension) const {
        return static_cast<double>(ceil_divide(extents_.at(dimension), tiling.tile.at(dimension)));
    }

    constexpr double workgroups(kernel_tiling const& tiling) const { return count_tiles(kernel_, tiling, extents_); }

    /// With ones for what it still lacks, and whole blocks and bytes in the tiles that were not given.
    constexpr kernel_tiling completed(kernel_tiling tiling) const {
        for (int dimension = 0; dimension < dimension_slots; ++dimension) {
            suggest(tiling.tile.at(dimension), 1);
            suggest(tiling.waves.at(dimension), 1);
            suggest(tiling.cluster.at(dimension), 1);
            if ((tiling.open_tiles & only(dimension)) == 0) {
                continue;
            }
            int& tile = tiling.tile.at(dimension);
            if (int const unit = kernel_.packing.at(dimension); unit != 0 && kernel_.products.empty()) {
                tile = static_cast<int>(round_up(tile, unit));
            }
            if (int const block = kernel_.blocks.at(dimension); block != 0) {
                tile = kernel_.products.empty() ? static_cast<int>(round_up(tile, block)) : std::lcm(tile, block);
            }
            if (int const period = kernel_.periods.at(dimension); period != 0 && period % tile != 0) {
                tile = !kernel_.products.empty() ? std::lcm(tile, period)
                       : tile > period           ? static_cast<int>(round_up(tile, period))
                                                 : static_cast<int>(std::bit_ceil(static_cast<unsigned>(tile)));
            }
        }
        suggest(tiling.stages, 1);
        suggest(tiling.split, 1);
        // Only producers can load the next tile while the others finish this one.
        tiling.persistent = !kernel_.products.empty() && persists(tiling, gpu_.producer_waves > 0);
        return tiling;
    }

    /// Returns whether `partial`, once completed, is legal.
    template <class Estimate>
    constexpr bool consider(kernel_tiling const& partial, Estimate estimate) {
        kernel_tiling const tiling = completed(partial);
        refusal const refused = check_tiling(kernel_, gpu_, tiling);
        if (refused) {
            // Of the refusals, one that gets as far as resources says most; among those, the nearest miss.
            bool const nearer = refused.why == best_.refused.why &&
                                refused.need * best_.refused.limit < best_.refused.need * refused.limit;
            bool const smaller_step = refused.why == best_.refused.why && refused.limit < best_.refused.limit;
            if (!found_ && (refused.why > best_.refused.why ||
                            (refused.why == refusal::cause::indivisible_tile ? smaller_step : nearer))) {
                best_ = {tiling, refused};
            }
            return false;
        }
        if (double const time = estimate(tiling); !found_ || is_quicker(time, least_time_)) {
            best_ = {tiling, {}};
            least_time_ = time;
            found_ = true;
        }
        return true;
    }

    /// For a completion that has no rival.
    constexpr bool consider(kernel_tiling const& partial) {
        return consider(partial, [](kernel_tiling const&) { return 0.0; });
    }

    kernel_outline const& kernel_;
    target_info const& gpu_;
    /// Zero where the schedule is silent.
    kernel_tiling given_;
    bool knows_extents_;
    per_dimension<std::int64_t> extents_{};
    tiling_choice best_;
    bool found_ = false;

private:
    double least_time_ = 0;
};

} // namespace kernelmill::detail
