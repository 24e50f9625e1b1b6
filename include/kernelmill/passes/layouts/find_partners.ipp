#include <kernelmill/passes/layouts/conversions.hpp>
#include <kernelmill/passes/layouts/find_partners.hpp>

namespace kernelmill::detail {

/// The step in the index that moves a place by `distance`; or 0 if these digits do not hold that bit.
inline int weight_of_bit(layout_digits const& digits, int dimension, int distance) {
    for (int weight = 1; layout_digit const digit : digits) {
        if (digit.axis == dimension && digit.stride <= distance && distance < digit.stride * digit.size) {
            return weight * (distance / digit.stride);
        }
        weight *= digit.size;
    }
    return 0;
}

KERNELMILL_INLINE op_list find_partners::operator()(kernel_graph& data, op_id which, op::partner meeting) const {
    coord::tile const tile = data.at<coord::tile>(meeting.source);
    meeting.lane_bit = weight_of_bit(tile.layout.lanes, meeting.dimension, meeting.distance);
    if (meeting.lane_bit == 0 || data.gpu->exchange_width % (2 * meeting.lane_bit) == 0) {
        data.operations[which] = meeting;
        return {which};
    }
    coordinate_id const ring = add_transit_ring(data, meeting.tile, meeting.source);
    return {data.add(op::lds_store{meeting.source, ring}),
            data.add(op::lds_load{
                .tile = meeting.tile, .ring = ring, .dimension = meeting.dimension, .flipped = meeting.distance})};
}

} // namespace kernelmill::detail
