#include <kernelmill/graph/tensor_views.hpp>
#include <kernelmill/passes/lowering/open_graph.hpp>

namespace kernelmill::detail {

/// One that has no extent of its own is one tile long.
inline coordinate_id declare_dimension(kernel_graph& graph, int number, bool sized) {
    int const tile = graph.tiling.tile.at(number);
    expr_facts const at_launch{evaluation_time::launch, true, most_extent, 1};
    auto const most_tile_index = static_cast<std::uint64_t>(most_extent / tile);
    coord::dimension along{.number = number,
                           .extent = sized ? graph.pool.leaf(ex::extent{}, value_type::u32, number, at_launch)
                                           : graph.number(number < unit_m ? tile : 1).root,
                           .tile = tile,
                           .waves = graph.tiling.waves.at(number)};
    along.tile_index = graph.add_index("tile", {evaluation_time::execution, true, most_tile_index, 1});
    along.within_tile =
        graph.add_index("within tile", {evaluation_time::execution, false, static_cast<std::uint64_t>(tile - 1), 1});
    along.counter = graph.add_counter(most_tile_index);
    graph.sweeps.push_back({along.counter, number, graph.value_of(along.counter), graph.number(0), 1});
    coordinate_id const whole = graph.coordinates.add({along});
    graph.add_transform(
        transform::join{whole, {along.tile_index, along.within_tile}, {graph.number(tile), graph.number(1)}});
    return whole;
}

/// A tile program's statements take effect in order, and its outputs share no memory. A tensor definition reads what
/// the tensors held before the launch, and any input with the dimensions of the output may be an output.
inline coord::aliasing aliasing_of(definition const& source, int argument) {
    bool const stored = ranges::count(source.stores, argument, &store_declaration::tensor) != 0;
    if (stored && ranges::find(source.stores, argument, &store_declaration::tensor)->how != update::replace) {
        return {.stored = true, .group = argument, .updated = true};
    }
    if (source.program) {
        return {.stored = stored, .ordered = stored, .group = argument};
    }
    dimension_set const lacked = set_of(source.stores.front().spanned) & ~set_of(source.tensors[argument].dimensions);
    return {.stored = stored, .in_place = lacked == 0};
}

KERNELMILL_INLINE std::unique_ptr<kernel_graph> open_graph(definition const& source, target gpu,
                                                           kernel_tiling const& tiling,
                                                           std::span<access_class const> classes,
                                                           function_expander expand) {
    auto made = std::make_unique<kernel_graph>();
    kernel_graph& graph = *made;
    graph.source = &source;
    graph.gpu = std::make_unique<target_info const>(for_kernel(describe(gpu), tiling.options, tiling.in_lanes));
    graph.tiling = tiling;
    graph.expand = expand;
    graph.root = graph.add_body({});
    graph.waves = tiling.wave_count();
    graph.work_item = graph.add_index("work-item");
    graph.workgroup = graph.add_index("workgroup");
    dimension_set const sized = source.program ? source.program->outline.sized : only(unit_m) - 1;
    for (int number = 0; number < dimension_slots; ++number) {
        if (number < std::ssize(source.dimensions) || number >= unit_m) {
            graph.dimensions.at(number) = declare_dimension(graph, number, (sized & only(number)) != 0);
        }
    }
    for (int const number : source.stores.front().spanned) {
        if (number != tiling.reduced) {
            graph.grid.push_back(number);
        }
    }
    if (source.program && source.program->outline.work_item >= 0) {
        graph.per_work_item = only(source.program->outline.work_item);
    }
    for (int argument = 0; argument < std::ssize(source.tensors); ++argument) {
        graph.tensors.push_back(declare_tensor(graph, argument, classes[argument], aliasing_of(source, argument)));
    }
    return made;
}

} // namespace kernelmill::detail
