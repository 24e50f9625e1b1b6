#include <kernelmill/passes/layouts/fold_tiles.hpp>
#include <kernelmill/passes/lowering/folds.hpp>
#include <kernelmill/support/ranges.hpp>

#include <numeric>

namespace kernelmill::detail {

/// What is left of a layout when its values and its nearby lanes have been folded along a dimension.
struct folded_layout {
    /// Along the dimension, it numbers the parts that remain.
    lane_layout layout;
    int parts = 1;
    int lane_bits = 0;
};

inline folded_layout fold_layout(lane_layout const& whole, int dimension, int exchange_width) {
    folded_layout folded;
    int weight = 1;
    for (layout_digit const digit : whole.lanes) {
        if (digit.axis != dimension) {
            folded.layout.lanes.push_back(digit);
        } else {
            int const nearby = exchange_width % weight == 0 ? std::gcd(digit.size, exchange_width / weight) : 1;
            folded.lane_bits |= (nearby - 1) * weight;
            folded.layout.lanes.push_back({nearby});
            folded.layout.lanes.push_back({digit.size / nearby, dimension, folded.parts});
            folded.parts *= digit.size / nearby;
        }
        weight *= digit.size;
    }
    for (layout_digit const digit : whole.values) {
        if (digit.axis != dimension) {
            folded.layout.values.push_back(digit);
        }
    }
    return folded;
}

/// One slot, with the parts of each result side by side.
inline coordinate_id add_fold_space(kernel_graph& data, op::combination const& whole, int parts) {
    coord::tile const result = data.at<coord::tile>(whole.tile);
    int bytes = bytes_of(result.type);
    lean_vector<std::pair<coordinate_id, int>> steps{{data.dimension(whole.dimension).within_tile, bytes}};
    bytes *= parts;
    for (int const number : members(result.dimensions)) {
        steps.emplace_back(data.dimension(number).within_tile, bytes);
        bytes *= data.dimension(number).tile;
    }
    return data.coordinates.add({coord::ring{.type = result.type,
                                             .inner = whole.dimension,
                                             .slot_bytes = bytes,
                                             .sequence = data.number(0),
                                             .offset = data.join("offset", steps),
                                             .transient = true}});
}

/// Reads all the parts of each result from `space`, and combines them in order.
inline op_id fold_parts(kernel_graph& data, op::combination whole, coordinate_id space, int parts,
                        layout_digits const& results) {
    lane_layout every_part{data.at<coord::tile>(whole.tile).layout.lanes, {{parts, whole.dimension, 1}}};
    ranges::copy(results, std::back_inserter(every_part.values));
    coord::tile const source = data.at<coord::tile>(whole.source);
    whole.source = data.add_tile(source.type, source.dimensions);
    data.lay_out(whole.source, every_part);
    op_list const reading{data.add(op::lds_load{whole.source, space}), data.add(op::fold{whole})};
    return data.add(op::fused{data.add_body(reading)});
}

KERNELMILL_INLINE op_list fold_clusters::operator()(kernel_graph& data, op_id which,
                                                    op::reduce_tile const& whole) const {
    if (!data.tiling.shares_rows() || whole.block != 0) {
        return {which};
    }
    coord::tile const result = data.at<coord::tile>(whole.tile);
    op::reduce_tile own = whole;
    own.tile = data.add_tile(result.type, result.dimensions);
    data.lay_out(own.tile, result.layout);
    coordinate_id const space = add_fold_space(data, whole, most_row_parts);
    data.cluster_rings.push_back(space);
    return {data.add(own),
            data.add(op::share_in_cluster{own.tile, space, reduction_identity(whole.combine, result.type)}),
            fold_parts(data, whole, space, most_row_parts, {})};
}

KERNELMILL_INLINE void fold_clusters::finish(kernel_graph& data) {
    if (!data.cluster_rings.empty()) {
        op_id const opening = data.add(op::open_cluster{});
        data.bodies[data.root].insert(data.bodies[data.root].begin(), opening);
    }
}

KERNELMILL_INLINE op_list fold_tiles::operator()(kernel_graph& data, op_id /*which*/,
                                                 op::reduce_tile const& whole) const {
    if (whole.block != 0) {
        return {data.add(op::fold{whole, block_lane_bits(data, whole).value()})};
    }
    coord::tile const source = data.at<coord::tile>(whole.source);
    folded_layout const folded = fold_layout(source.layout, whole.dimension, data.gpu->exchange_width);
    if (folded.parts == 1) {
        return {data.add(op::fold{whole, folded.lane_bits})};
    }
    op::combination nearby = whole;
    nearby.tile = data.add_tile(source.type, source.dimensions);
    data.lay_out(nearby.tile, folded.layout);
    coordinate_id const space = add_fold_space(data, whole, folded.parts);
    return {data.add(op::fold{nearby, folded.lane_bits}), data.add(op::lds_store{nearby.tile, space}),
            fold_parts(data, whole, space, folded.parts, folded.layout.values)};
}

} // namespace kernelmill::detail
