#include <kernelmill/analysis/loop_shapes.hpp>
#include <kernelmill/graph/tensor_views.hpp>
#include <kernelmill/passes/pipelining/scales_ahead.hpp>

namespace kernelmill::detail {

/// Whether it loads scales that take a lane few registers, and no trip could change what a later one loads.
inline bool can_load_ahead(kernel_graph const& data, op::load const& load) {
    auto const& tensor = data.at<coord::tensor>(load.tensor);
    int registers = 1;
    for (layout_digit const digit : data.at<coord::tile>(load.tile).layout.values) {
        registers *= digit.size * digit.stride <= block_along(data, tensor, digit.axis) ? 1 : digit.size;
    }
    int const most = 8;
    return has_blocks(data, tensor) && !tensor.grain.is_packed() && !tensor.aliases.stored && load.picks.empty() &&
           !load.window && registers <= most;
}

KERNELMILL_INLINE op_list load_scales_ahead(kernel_graph& data, op::for_loop const& loop) {
    if (!only_feeds_multiplies(data, loop.body)) {
        return {};
    }
    op_list handovers;
    op_list early;
    auto const take = [&](op_id which) {
        auto const* found = data.get_if<op::load>(which);
        if (found == nullptr || !can_load_ahead(data, *found)) {
            return false;
        }
        op::load load = *found;
        coordinate_id const wanted = std::exchange(load.tile, data.coordinates.add({data.at<coord::tile>(load.tile)}));
        load.carried = true;
        early.push_back(data.add(load));
        handovers.push_back(data.add(op::hand_over{wanted, load.tile}));
        return true;
    };
    op_list body = data.bodies[loop.body];
    erase_if(body, take);
    for (op_id const which : body) {
        if (data.get_if<op::fused>(which) != nullptr) {
            erase_if(data.bodies[data.body_of(which)], take);
        }
    }
    if (early.empty()) {
        return {};
    }
    formula const next = (data.value_of(loop.counter) + 1).at_most(data.of(loop.end) - 1);
    handovers.push_back(data.add_setting(loop.counter, next, data.clone(early)));
    append(handovers, body);
    data.bodies[loop.body] = handovers;
    return {data.add_setting(loop.counter, loop.first, early)};
}

} // namespace kernelmill::detail
