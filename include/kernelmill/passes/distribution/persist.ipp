#include <kernelmill/analysis/loop_shapes.hpp>
#include <kernelmill/passes/distribution/persist.hpp>
#include <kernelmill/passes/distribution/work_order.hpp>
#include <kernelmill/passes/layouts/epilogue.hpp>

namespace kernelmill::detail {

/// An operand that is loaded once for a tile gets a second slot if there is room, so that producers can go on to the
/// next tile while this one ends.
inline void double_outer_rings(kernel_graph& data) {
    lean_vector<coordinate_id> const outer = rings_filled_in(data, data.root);
    auto const set_slots = [&](int slots) {
        for (coordinate_id const ring : outer) {
            data.at<coord::ring>(ring).slots = slots;
        }
    };
    set_slots(2);
    if (spare_lds_bytes(data) < data.gpu->lds_slot_alignment) {
        set_slots(1);
    }
}

KERNELMILL_INLINE void persist::apply(kernel_graph& data) {
    if (!data.tiling.persistent && !data.tiling.splits_k()) {
        return;
    }
    if (data.tiling.persistent && data.gpu->has_arrival_barriers()) {
        double_outer_rings(data);
    }
    data.visit = {data.tiling.persistent ? data.add_counter(most_extent) : coordinate_id{},
                  data.add_counter(most_extent), data.root};
    work_order const order(data);
    op_id visit = data.add(op::set_coordinate{data.tile_number, data.value_of(data.visit.tile), data.root});
    visit = data.add(op::let{data.visit.tile, order.tile_of_visit(), data.add_body({visit})});
    if (data.tiling.persistent) {
        visit = data.add(op::for_loop{data.visit.counter, data.number(0), order.visits(), 1, data.add_body({visit})});
    }
    data.root = data.add_body({visit});
    data.workgroups = order.clusters().as(value_type::u64) * data.tiling.cluster_size();
}

} // namespace kernelmill::detail
