#include <kernelmill/graph/tensor_views.hpp>
#include <kernelmill/numeric/scale_order.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE int period_along(kernel_graph const& graph, coord::tensor const& tensor, int dimension) {
    int const block = block_along(graph, tensor, dimension);
    if (dimension == tensor.inner()) {
        return block * (tensor.lies.swizzled ? scale_panel_blocks : tensor.grain.unit());
    }
    return block * (tensor.lies.swizzled && dimension == *(tensor.dimensions.end() - 2) ? scale_panel_rows : 1);
}

/// Adds the steps within one period of a swizzled axis, whose elements each span `block` places.
inline void add_panel_digits(kernel_graph& graph, transform::join& view, coordinate_id place, int block, bool is_row) {
    int const low = is_row ? scale_panel_rows / 2 : scale_panel_blocks / 2;
    lean_vector<coordinate_id> const digits = graph.split(place, {block, low, 2});
    for (auto const& [digit, step] : {std::pair{digits[1], 1}, {digits[2], low}}) {
        view.parts.push_back(digit);
        view.strides.push_back(graph.pool.constant(value_type::u64, is_row ? swizzled_scale_place(step, 0, 0)
                                                                           : swizzled_scale_place(0, step, 0)));
    }
}

KERNELMILL_INLINE coordinate_id declare_tensor(kernel_graph& graph, int argument, access_class lies) {
    tensor_declaration const& declared = graph.source->tensors.at(argument);
    transform::join view{graph.add_index("offset")};
    coord::tensor tensor{argument, held_type(declared.type), declared.dimensions, lies, view.sum, {declared.bits()}};
    tensor.grain.block = declared.block_along(tensor.inner());
    tensor.lies.contiguous = lies.contiguous || tensor.grain.is_packed();
    for (std::uint32_t axis = 0; axis < declared.dimensions.size(); ++axis) {
        int const number = declared.dimensions[axis];
        bool const is_last = number == tensor.inner();
        int const period = period_along(graph, tensor, number);
        if (int const tile = graph.dimension(number).tile; tile % period != 0 && period % tile != 0) {
            fail(
                "the tile along \"{}\" is {}, but \"{}\" lies in groups of {} places along it; use a multiple of that, "
                "such as {}",
                graph.source->dimensions.at(number), tile, declared.name, period, round_up(tile, period));
        }
        coordinate_id const place = graph.dimensions.at(number);
        int const elements = period / declared.block_of_axis(axis);
        formula const stride =
            graph.of(tensor.lies.contiguous && is_last
                         ? graph.pool.constant(value_type::u64, lies.swizzled ? scale_panel_rows : 1)
                         : graph.pool.leaf(ex::stride{}, value_type::u64, ex::tensor_axis(argument, axis),
                                           {evaluation_time::launch, true}));
        int const unit = is_last ? 1 : tensor.grain.unit();
        view.parts.push_back(period == 1 ? place : graph.split(place, {period, kernel_graph::rest})[1]);
        view.strides.push_back(stride / unit * tensor.grain.bytes_of(unit * elements));
        if (lies.swizzled && elements > 1) {
            add_panel_digits(graph, view, place, declared.block_of_axis(axis), !is_last);
        }
    }
    graph.add_transform(view);
    return graph.coordinates.add({tensor});
}

} // namespace kernelmill::detail
