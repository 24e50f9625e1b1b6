#include <kernelmill/graph/moves.hpp>
#include <kernelmill/graph/tensor_views.hpp>
#include <kernelmill/passes/layouts/assign_layouts.hpp>
#include <kernelmill/passes/layouts/conversions.hpp>
#include <kernelmill/passes/layouts/layout_solver.hpp>
#include <kernelmill/passes/lowering/folds.hpp>

#include <algorithm>

namespace kernelmill::detail {

class layout_converter {
public:
    explicit layout_converter(kernel_graph& data)
        : data_(data), solver_(data),
          spare_bytes_(data.accumulator_registers() == 0 && data.tiling.reduced < 0 ? data.gpu->lds_bytes / 2 : 0) {}

    void run() {
        for (layout_link const& link : solver_.links()) {
            coord::tile const narrow = data_.at<coord::tile>(link.narrow);
            lane_layout const wanted = project_layout(data_.at<coord::tile>(link.wide).layout, narrow.dimensions);
            if (!holds_the_same(narrow.layout, wanted)) {
                convert(link, wanted);
            }
        }
        for (op_id const load : solver_.free_loads()) {
            transpose(load);
        }
        for (op_id const which : data_.flatten(data_.bodies[data_.root])) {
            gather_units(which);
            gather_blocks(which);
        }
        data_.replace_each([&](op_id which) {
            op_list list = before_[which];
            list.push_back(which);
            append(list, after_[which]);
            return list;
        });
    }

private:
    coordinate_id twin_of(coordinate_id tile, lane_layout const& layout) {
        coord::tile const shape = data_.at<coord::tile>(tile);
        coordinate_id const twin = data_.add_tile(shape.type, shape.dimensions);
        data_.lay_out(twin, layout);
        return twin;
    }

    void convert(layout_link const& link, lane_layout const& wanted) {
        if (link.divergent) {
            fail("under divergent lanes, two tiles meet that lie differently in the lanes, and moving one needs a "
                 "barrier; assign one to a variable with the dimensions of the other beforehand, or use km::select");
        }
        coordinate_id const twin = twin_of(link.narrow, wanted);
        if (auto* reduce = held_if<op::reduce_tile>(data_.operations[link.by])) {
            reduce->tile = twin;
            after_[link.by].push_back(add_relayout(data_, link.narrow, twin));
            return;
        }
        append(before_[link.by], add_conversion(data_, twin, link.narrow));
        if (auto* assign = held_if<op::assign>(data_.operations[link.by])) {
            expr const old_leaf = data_.value_of(link.narrow);
            expr const new_leaf = data_.value_of(twin);
            assign->value =
                data_.pool.substituted(assign->value, [&](expr next) { return next == old_leaf ? new_leaf : next; });
            return;
        }
        visit_kinds(op::tile_moves{}, data_.operations[link.by], [&](auto move) {
            for (pick& axis : move.picks) {
                axis.places = axis.places == link.narrow ? twin : axis.places;
            }
            data_.operations[link.by] = operation(move);
        });
    }

    /// Elements that share a byte are stored by one work-item.
    void gather_units(op_id which) {
        move_view const move = view_move(data_.operations[which]);
        if (!move.stores || !move.picks.empty()) {
            return;
        }
        coord::tile const tile = data_.at<coord::tile>(move.tile);
        int const unit = grain_of(data_, move.memory).unit();
        int const inner = inner_of(data_, move.memory);
        if (run_along(tile.layout.values, inner, unit).length == unit) {
            return;
        }
        coordinate_id const twin = twin_of(move.tile, layout_along(data_, tile, inner, widest_access_bytes, unit));
        append(before_[which], add_conversion(data_, twin, move.tile));
        visit_kinds(op::tile_moves{}, data_.operations[which], [&](auto store) {
            store.tile = twin;
            data_.operations[which] = operation(store);
        });
    }

    /// The elements of a block are reduced by lanes that can exchange registers.
    void gather_blocks(op_id which) {
        auto* reduce = held_if<op::reduce_tile>(data_.operations[which]);
        if (reduce == nullptr || reduce->block == 0 || block_lane_bits(data_, *reduce)) {
            return;
        }
        op::combination const spread = *reduce;
        lane_layout const layout = layout_for_blocks(data_, spread);
        coordinate_id const source = reduce->source = twin_of(spread.source, layout);
        coordinate_id const result = reduce->tile = twin_of(spread.tile, layout);
        append(before_[which], add_conversion(data_, source, spread.source));
        after_[which].insert(after_[which].begin(), add_relayout(data_, spread.tile, result));
    }

    /// A load whose rows run across its lanes' runs reads whole rows all the same, and LDS turns the tile.
    void transpose(op_id which) {
        op::load load = *data_.get_if<op::load>(which);
        coord::tile const tile = data_.at<coord::tile>(load.tile);
        auto const memory = data_.at<coord::tensor>(load.tensor);
        int const lanes_along = tile.layout.lanes[0].axis;
        int const shortest = 8;
        if (!memory.lies.contiguous || !load.picks.empty() || has_blocks(data_, memory) ||
            lanes_along == layout_digit::replicated || lanes_along == memory.inner() ||
            data_.dimension(lanes_along).tile < shortest || data_.dimension(memory.inner()).tile < shortest) {
            return;
        }
        layout_request rows{.work_items = count_of(tile.layout.lanes),
                            .widest = memory.lies.aligned ? memory.grain.chunk_elements() : 1,
                            .crossing = lanes_along};
        std::int64_t bytes = bytes_of(tile.type);
        for (std::size_t axis = memory.dimensions.size(); axis-- > 0;) {
            rows.extents.emplace_back(memory.dimensions[axis], data_.dimension(memory.dimensions[axis]).tile);
            bytes *= rows.extents.back().second;
        }
        if (bytes <= spare_bytes_) {
            spare_bytes_ -= bytes;
            coordinate_id const turned = std::exchange(load.tile, twin_of(load.tile, layout_for_memory(rows)));
            data_.operations[which] = load;
            after_[which].push_back(add_relayout(data_, turned, load.tile));
        }
    }

    kernel_graph& data_;
    layout_solver solver_;
    std::int64_t spare_bytes_;
    side_table<op_id, op_list> before_;
    side_table<op_id, op_list> after_;
};

KERNELMILL_INLINE void assign_layouts::apply(kernel_graph& data) { layout_converter(data).run(); }

} // namespace kernelmill::detail
