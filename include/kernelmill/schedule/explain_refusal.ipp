#include <kernelmill/schedule/check_tiling.hpp>
#include <kernelmill/schedule/explain_refusal.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>

namespace kernelmill::detail {

KERNELMILL_INLINE schedule schedule_of(kernel_outline const& kernel, kernel_tiling const& tiling) {
    schedule whole = schedule{}.stages(tiling.stages).policy(tiling.policy, tiling.seed).options(tiling.options);
    per_dimension<int> tiles = tiling.tile;
    std::size_t count = kernel.dimensions.size();
    for (merged_side const side : kernel.sides) {
        tiles.at(side.rows) /= side.count;
        count -= side.in_tensors >= 0 ? 1 : 0;
    }
    for (std::size_t number = 0; number < count; ++number) {
        std::string_view const name = kernel.dimensions[number];
        whole =
            whole.tile(dimension_value{name, tiles.at(number)}).waves(dimension_value{name, tiling.waves.at(number)});
        if (tiling.cluster.at(number) > 1) {
            whole = whole.cluster(dimension_value{name, tiling.cluster.at(number)});
        }
    }
    return tiling.streams ? whole.split(stream_k) : tiling.split > 1 ? whole.split(tiling.split) : whole;
}

inline std::string tiling_text(kernel_outline const& kernel, kernel_tiling const& tiling) {
    auto const list = [&](per_dimension<int> const& numbers) {
        std::string text;
        for (std::size_t number = 0; number < kernel.dimensions.size(); ++number) {
            if (numbers.at(number) > 1) {
                text += formatted("{}{} = {}", text.empty() ? "" : ", ", kernel.dimensions[number], numbers.at(number));
            }
        }
        return text.empty() ? "1" : text;
    };
    std::string const shape = formatted("tile({}), waves({})", list(tiling.tile), list(tiling.waves));
    return kernel.products.empty() ? shape : formatted("{}, stages({})", shape, tiling.stages);
}

/// Gives up stages, or else halves the longest side, until the tile fits.
inline std::string fitting_advice(kernel_outline const& kernel, target_info const& gpu, kernel_tiling tiling) {
    while (refusal const refused = check_tiling(kernel, gpu, tiling)) {
        kernel_tiling single = tiling;
        single.stages = 1;
        int& longest = *std::ranges::max_element(tiling.tile);
        if (refused.why == refusal::cause::too_much_lds && !check_tiling(kernel, gpu, single)) {
            --tiling.stages;
        } else if (longest > 1 && refused.why > refusal::cause::too_many_waves) {
            longest = static_cast<int>(std::bit_floor(static_cast<unsigned>(longest - 1)));
        } else {
            return "use a smaller tile";
        }
    }
    return tiling_text(kernel, tiling) + " fits";
}

/// Of any contraction.
inline bool is_in_both_operands(kernel_outline const& kernel, int dimension) {
    return ranges::any_of(kernel.products, [&](product_outline product) {
        return (kernel.operands[product.left].dimensions & kernel.operands[product.right].dimensions &
                only(dimension)) != 0;
    });
}

KERNELMILL_INLINE std::string explain_refusal(kernel_outline const& kernel, target_info const& gpu,
                                              tiling_choice const& choice) {
    using enum refusal::cause;
    auto const [why, dimension, need, limit, types] = choice.refused;
    auto const too_large = [&, need = need, limit = limit](std::string_view what) {
        return formatted("the schedule {} needs {} {}, but the limit on {} is {}; {}",
                         tiling_text(kernel, choice.tiling), need, what, gpu.name, limit,
                         fitting_advice(kernel, gpu, choice.tiling));
    };
    std::string known;
    for (std::string_view const name : kernel.dimensions) {
        known += formatted("{}\"{}\"", known.empty() ? "" : ", ", name);
    }
    switch (why) {
    case none: break;
    case unknown_dimension:
        return formatted("the schedule names the dimension \"{}\", but the kernel has only {}", dimension, known);
    case tile_out_of_range:
        return formatted("the tile along \"{}\" is {}; it must be from 1 to {}", dimension, need, limit);
    case waves_out_of_range:
        return formatted("the schedule has {} waves along \"{}\"; it must have from 1 to {}", need, dimension, limit);
    case stages_out_of_range: return formatted("the schedule has {} stages; it must have from 1 to {}", need, limit);
    case split_out_of_range:
        return formatted("the schedule splits each sum into {} parts; it must be from 1 to {}", need, limit);
    case cluster_out_of_range:
        return formatted("the schedule has clusters of {} workgroups{}; on {} it must be from 1 to {}", need,
                         dimension.empty() ? "" : formatted(" along \"{}\"", dimension), gpu.name,
                         std::min<std::int64_t>(limit, gpu.most_cluster));
    case unsplittable:
        return "the schedule has a split, but only contractions along one dimension can be split; leave it out";
    case untileable:
        return formatted(
            "the tile along \"{}\" is {}, but it must be 1: a contraction tiles one dimension of each operand",
            dimension, need);
    case lacks_types:
        return formatted("{} cannot multiply {} by {}{}; it has {}", gpu.name, name_of(types.a), name_of(types.b),
                         types.block != 0 ? formatted(" with scales in blocks of {}", types.block) : "",
                         offered_types(gpu).view());
    case lacks_path:
        return formatted("{} lacks the path \"{}\"; it has {}", gpu.name, dimension,
                         offered_paths(gpu, dimension).view());
    case split_block:
        return formatted("the tile along \"{}\" is {}, but blocks of {} are reduced along it; use a multiple of that, "
                         "such as {}",
                         dimension, need, limit, round_up(need, limit));
    case indivisible_tile:
        return formatted("the tile along \"{}\" is {}, but the waves and the matrix instruction of {} need a "
                         "multiple of {}, such as {}",
                         dimension, need, gpu.name, limit, std::max(limit, (need + limit / 2) / limit * limit));
    case too_many_waves:
        return formatted("the schedule has {} waves, but a workgroup on {} takes at most {}", need, gpu.name, limit);
    case too_much_lds: return too_large("bytes of LDS");
    case too_many_registers: return too_large("registers in each work-item");
    case too_many_elements: return too_large("elements in each work-item");
    case unlike_contractions:
        for (int const side : {choice.tiling.along_m, choice.tiling.along_n}) {
            bool const is_given = side < unit_m && (choice.tiling.open_tiles & only(side)) == 0;
            if (is_given && choice.tiling.tile.at(side) > 1 &&
                (kernel.dimensions[side] == dimension || is_in_both_operands(kernel, side))) {
                return formatted("the tile along \"{}\" is {}, but it must be 1: the contractions share one tile, and "
                                 "not all have that dimension on one side alone",
                                 kernel.dimensions[side], choice.tiling.tile.at(side));
            }
        }
        return formatted(
            "on {} the contractions of this kernel cannot share one tile, because of the dimension \"{}\"; "
            "give them the same free dimensions and element type, or a kernel each",
            gpu.name, dimension);
    }
    fail_internally("nothing was refused");
}

} // namespace kernelmill::detail
