#include <kernelmill/graph/tensor_views.hpp>
#include <kernelmill/passes/carry_windows.hpp>

namespace kernelmill::detail {

/// Whether each tile along a dimension lies the same count of bytes after the one before.
inline bool moves_evenly(kernel_graph const& data, coordinate_id tensor, int along) {
    auto const& memory = data.at<coord::tensor>(tensor);
    return memory.dimensions.contains(along) && data.dimension(along).tile % period_along(data, memory, along) == 0;
}

KERNELMILL_INLINE void carry_windows::run(kernel_graph& data) {
    data.replace_each([&](op_id which) -> op_list {
        std::optional<int> const along = data.looped_dimension(which);
        if (!along || data.cut.frugal) {
            return {which};
        }
        op_list openings;
        for (op_id const inner : op_list(data.bodies[data.body_of(which)])) {
            for (op_id const step : data.get_if<op::fill>(inner) != nullptr ? data.flatten({inner}) : op_list{}) {
                auto* load = held_if<op::load>(data.operations[step]);
                auto* copy = held_if<op::direct_copy>(data.operations[step]);
                coordinate_id const tensor = copy != nullptr                          ? copy->tensor
                                             : load != nullptr && load->picks.empty() ? load->tensor
                                                                                      : coordinate_id{};
                if (tensor && moves_evenly(data, tensor, *along)) {
                    coordinate_id const window = data.coordinates.add({coord::window{tensor}});
                    (copy != nullptr ? copy->window : load->window) = window;
                    openings.push_back(data.add(op::open_window{window}));
                    data.bodies[data.body_of(inner)].push_back(data.add(op::advance_window{window, *along}));
                }
            }
        }
        return openings.empty()
                   ? op_list{which}
                   : op_list{data.add_setting(data.dimension(*along).tile_index, data.number(0), openings), which};
    });
}

} // namespace kernelmill::detail
