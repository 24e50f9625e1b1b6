// Fills in what a schedule leaves out.
#pragma once

#include <kernelmill/schedule/check_tiling.hpp>
#include <kernelmill/schedule/element_chooser.hpp>
#include <kernelmill/schedule/product_chooser.hpp>

namespace kernelmill::detail {

constexpr refusal check_ranges(kernel_outline const& kernel, schedule const& wanted) {
    using enum refusal::cause;
    auto const outside = [](setting number, int most) {
        return number.given && (number.value < 1 || number.value > most);
    };
    for (dimension_settings const& entry : wanted.settings.dimensions) {
        if (!kernel.dimensions.contains(entry.name())) {
            return {unknown_dimension, entry.name()};
        }
        if (outside(entry.tile, most_tile)) {
            return {tile_out_of_range, entry.name(), entry.tile.value, most_tile};
        }
        if (int const most_waves = 16; outside(entry.waves, most_waves)) {
            return {waves_out_of_range, entry.name(), entry.waves.value, most_waves};
        }
        if (int const most_cluster = 8; outside(entry.cluster, most_cluster)) {
            return {cluster_out_of_range, entry.name(), entry.cluster.value, most_cluster};
        }
    }
    if (outside(wanted.settings.split, most_split)) {
        return {split_out_of_range, {}, wanted.split(), most_split};
    }
    if (outside(wanted.settings.stages, most_stages)) {
        return {stages_out_of_range, {}, wanted.stages(), most_stages};
    }
    return {};
}

/// `extents` may be null. A refusal's name points into `wanted` or `kernel`.
constexpr tiling_choice choose_tiling(kernel_outline const& kernel, target_info const& gpu, schedule const& wanted,
                                      extents_by_dimension const* extents = nullptr) {
    if (refusal const refused = check_ranges(kernel, wanted)) {
        return {{}, refused};
    }
    if (refusal const refused = check_support(kernel, gpu, wanted.options())) {
        return {{}, refused};
    }
    if (kernel.products.empty()) {
        return element_chooser(kernel, gpu, wanted, extents).choose();
    }
    auto const choose = [&](bool in_lanes) {
        target_info const seen = for_kernel(gpu, wanted.options(), in_lanes);
        tiling_choice choice = product_chooser(kernel, seen, wanted, extents).choose();
        choice.tiling.in_lanes = in_lanes;
        return choice;
    };
    tiling_choice const fastest = choose(false);
    return fastest.refused && uses_double_mma(kernel, gpu) ? choose(true) : fastest;
}

} // namespace kernelmill::detail
