#include <kernelmill/passes/layouts/conversions.hpp>
#include <kernelmill/passes/layouts/epilogue.hpp>
#include <kernelmill/passes/layouts/widen_stores.hpp>

#include <algorithm>

namespace kernelmill::detail {

/// Takes the lowest bit out of `digits[place]`, and returns it.
inline layout_digit take_lowest_bit(layout_digits& digits, std::size_t place) {
    layout_digit const bit{2, digits[place].axis, digits[place].stride};
    digits[place].size /= 2;
    digits[place].stride *= 2;
    return bit;
}

/// Doubles the first run of values: the lane bit that continues it trades places with the nearest bit of the values.
inline std::optional<lane_layout> with_longer_runs(lane_layout from, int exchange_width) {
    if (from.values.empty() || from.values[0].stride != 1) {
        return std::nullopt;
    }
    layout_digit const run = from.values[0];
    auto const can_give = [&](layout_digit digit) { return digit.axis == run.axis && digit.size % 2 == 0; };
    layout_digit const* const in_values = std::find_if(from.values.begin() + 1, from.values.end(), can_give);
    if (in_values == from.values.end()) {
        return std::nullopt;
    }
    lane_layout wider;
    bool is_found = false;
    int weight = 1;
    for (std::size_t place = 0; place < from.lanes.size(); ++place) {
        if (layout_digit const digit = from.lanes[place];
            can_give(digit) && digit.stride == run.size && weight < exchange_width) {
            is_found = true;
            take_lowest_bit(from.lanes, place);
            wider.lanes.push_back(take_lowest_bit(from.values, in_values - from.values.begin()));
            weight *= 2;
        }
        if (from.lanes[place].size > 1) {
            wider.lanes.push_back(from.lanes[place]);
        }
        weight *= from.lanes[place].size;
    }
    from.values[0].size *= 2;
    wider.values = from.values;
    return is_found ? std::optional{wider} : std::nullopt;
}

/// The exchanges, in order, that give `sums` runs as long as the stores want.
inline op_list exchange_sums(kernel_graph& data, coordinate_id sums) {
    lane_layout const original = data.at<coord::tile>(sums).layout;
    int const wanted = run_for_stores(data, original.values[0].axis);
    lane_layout widest = original;
    for (auto next = with_longer_runs(widest, data.gpu->exchange_width); next && next->values[0].size <= wanted;
         next = with_longer_runs(widest, data.gpu->exchange_width)) {
        widest = *next;
    }
    if (widest == original) {
        return {};
    }
    coordinate_id const source = divert_accumulator(data, sums);
    data.lay_out(sums, widest);
    return add_conversion(data, sums, source);
}

KERNELMILL_INLINE void widen_stores::apply(kernel_graph& data) {
    if (data.gpu->quick_exchanges && !data.tiling.options.store_through_lds) {
        convert_final_accumulators(
            data, [&](op::product const& product) { return exchange_sums(data, product.accumulator); });
    }
}

} // namespace kernelmill::detail
