#include <kernelmill/layout/conversion.hpp>
#include <kernelmill/layout/tile_layouts.hpp>
#include <kernelmill/passes/layouts/conversions.hpp>
#include <kernelmill/passes/staging/lds_layouts.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE coordinate_id add_transit_ring(kernel_graph& data, coordinate_id tile, coordinate_id source,
                                                 bounded_vector<layout_digit, 2> const& slices) {
    coord::tile const wanted = data.at<coord::tile>(tile);
    // Innermost, what the new layout has its runs along; next, what the old one has.
    lean_vector<int> order = members(wanted.dimensions);
    for (lane_layout const& layout : {data.at<coord::tile>(source).layout, wanted.layout}) {
        if (!layout.values.empty() && detail::erase(order, layout.values[0].axis) != 0) {
            order.push_back(layout.values[0].axis);
        }
    }
    dimension_list dimensions;
    for (int const number : order) {
        if (data.dimension(number).tile > 1) {
            dimensions.push_back(number);
        }
    }
    coord::ring ring = plain_ring(data, wanted.type, dimensions, swizzled_rows, slices);
    ring.transient = true;
    return data.coordinates.add({ring});
}

KERNELMILL_INLINE op_id add_relayout(kernel_graph& data, coordinate_id tile, coordinate_id source,
                                     bounded_vector<layout_digit, 2> const& slices) {
    return data.add(op::relayout{tile, source, add_transit_ring(data, tile, source, slices), slices});
}

KERNELMILL_INLINE op_list add_conversion(kernel_graph& data, coordinate_id tile, coordinate_id source) {
    coord::tile const wanted = data.at<coord::tile>(tile);
    lane_layout const held = data.at<coord::tile>(source).layout;
    if (lane_layout const joined = with_lanes_joined(held, other_half);
        data.gpu->wave_size == 2 * other_half && bits_of(wanted.type) == 16 && joined != held &&
        joined.values.back().stride > 1 && wanted.layout.values[0].size % 2 == 0 &&
        wanted.layout.values[0].stride == 1 && holds_the_same(joined, wanted.layout)) {
        return {data.add(op::exchange{tile, source, other_half, joined.values.back(), {}})};
    }
    // An exchange moves a whole register for each element.
    bool const gains = data.gpu->quick_exchanges && bits_of(wanted.type) >= 32;
    layout_conversion const chosen =
        choose_conversion(data.at<coord::tile>(source).layout, wanted.layout, gains ? data.gpu->exchange_width : 1);
    if (chosen.through_lds) {
        return {add_relayout(data, tile, source)};
    }
    if (chosen.exchanges.empty()) {
        return {data.add(op::assign{tile, data.value_of(source)})};
    }
    op_list steps;
    for (lane_exchange const& step : chosen.exchanges) {
        coordinate_id result = tile;
        if (&step != &chosen.exchanges.back()) {
            result = data.add_tile(wanted.type, wanted.dimensions);
            data.lay_out(result, step.result);
        }
        steps.push_back(
            data.add(op::exchange{result, std::exchange(source, result), step.lane_bit, step.gained, step.given}));
    }
    return steps;
}

} // namespace kernelmill::detail
