#include <kernelmill/graph/kernel_graph.hpp>
#include <kernelmill/support/overloaded.hpp>
#include <kernelmill/support/ranges.hpp>

#include <limits>

namespace kernelmill::detail {

KERNELMILL_INLINE coordinate_id kernel_graph::add_index(std::string_view meaning, expr_facts facts) {
    return coordinates.add({coord::index{meaning, facts}});
}

KERNELMILL_INLINE coordinate_id kernel_graph::add_counter(std::uint64_t most, std::uint64_t multiple) {
    return add_index("counter", {evaluation_time::execution, true, most, multiple});
}

KERNELMILL_INLINE coordinate_id kernel_graph::add_tile(element_type type, dimension_set spanned) {
    return coordinates.add({coord::tile{held_type(type), spanned}});
}

KERNELMILL_INLINE void kernel_graph::add_transform(transform::all_kinds::variant const& added) {
    using given = bounded_vector<coordinate_id, transform::most_parts>;
    transform_id const edge = transforms.add(added);
    given const results =
        visit_any<given>(added, overloaded{
                                    [](transform::split const& kind) { return kind.parts; },
                                    [](transform::join const& kind) { return given{kind.sum}; },
                                    [](transform::placement const& kind) { return given{kind.image}; },
                                    [](transform::chiplet_remap const& kind) { return given{kind.collected}; },
                                    [](transform::reversal const& kind) { return given{kind.reversed}; },
                                    [](transform::bands const& kind) { return given{kind.row, kind.column}; },
                                });
    for (coordinate_id const result : results) {
        ensure(!coordinates[result].given_by, "two transforms give coordinate {}", result.index);
        coordinates[result].given_by = edge;
    }
}

KERNELMILL_INLINE lean_vector<coordinate_id> kernel_graph::split(coordinate_id whole, lean_vector<int> const& sizes) {
    transform::split digits{whole};
    for (int const size : sizes) {
        digits.parts.push_back(add_index("digit"));
        digits.sizes.push_back(size == rest ? expr{} : number(size).root);
    }
    add_transform(digits);
    return {digits.parts.begin(), digits.parts.end()};
}

KERNELMILL_INLINE coordinate_id kernel_graph::join(std::string_view meaning,
                                                   lean_vector<std::pair<coordinate_id, int>> const& parts) {
    transform::join sum{add_index(meaning)};
    for (auto const& [part, stride] : parts) {
        sum.parts.push_back(part);
        sum.strides.push_back(number(stride));
    }
    add_transform(sum);
    return sum.sum;
}

KERNELMILL_INLINE void kernel_graph::lay_out(coord::ring& ring, layout map, per_dimension<coordinate_id> places) {
    for (layout_term const term : map.terms) {
        coordinate_id& place = places.at(term.from.axis);
        place = place ? place : dimension(term.from.axis).within_tile;
    }
    ring.offset = add_index("offset");
    ring.plain_offset = add_index("plain offset");
    add_transform(transform::placement{ring.plain_offset, layouts.add({map.terms}), places});
    ring.layout = layouts.add(std::move(map));
    add_transform(transform::placement{ring.offset, ring.layout, places});
}

KERNELMILL_INLINE void kernel_graph::lay_out(coordinate_id tile, lane_layout const& layout) {
    lean_vector<int> sizes;
    for (layout_digit const& digit : layout.lanes) {
        sizes.push_back(digit.size);
    }
    lean_vector<coordinate_id> const digits = split(work_item, sizes);
    auto const along = [&](int axis, std::string_view meaning) {
        lean_vector<std::pair<coordinate_id, int>> parts;
        for (std::size_t place = 0; place < digits.size(); ++place) {
            if (layout_digit const digit = layout.lanes[place]; digit.axis == axis && digit.size > 1) {
                parts.emplace_back(digits[place], axis == layout_digit::replicated ? 1 : digit.stride);
            }
        }
        return parts.empty() ? coordinate_id{} : join(meaning, parts);
    };
    coord::tile laid = at<coord::tile>(tile);
    laid.layout = layout;
    laid.replica = along(layout_digit::replicated, "replica");
    for (int const number : members(laid.dimensions)) {
        laid.origin.at(number) = along(number, "origin");
    }
    at<coord::tile>(tile) = laid;
}

KERNELMILL_INLINE int kernel_graph::lane_elements(coordinate_id tile) const {
    std::int64_t elements = 1;
    for (int const number : members(at<coord::tile>(tile).dimensions)) {
        elements *= dimension(number).tile;
    }
    return static_cast<int>(ceil_divide(elements, work_items()));
}

KERNELMILL_INLINE int kernel_graph::accumulator_registers() const {
    int sums = 0;
    for (coordinate_node const& node : coordinates) {
        auto const* tile = held_if<coord::tile>(node.kind);
        sums += tile != nullptr && tile->accumulator_group != 0
                    ? count_of(tile->layout.values) * bytes_of(tile->type) / 4
                    : 0;
    }
    return sums;
}

KERNELMILL_INLINE kernel_outline kernel_graph::outline() const {
    kernel_outline made = outline_of(*source);
    made.handle_misaligned([&](int index) { return at<coord::tensor>(tensors.at(index)).lies.is_misaligned(); });
    return made;
}

KERNELMILL_INLINE formula kernel_graph::value_of(coordinate_id which) {
    if (is<coord::tile>(which)) {
        return of(pool.leaf(ex::coordinate{}, at<coord::tile>(which).type, which.index, {}));
    }
    return of(pool.leaf(ex::coordinate{}, value_type::u32, which.index,
                        is<coord::index>(which) ? at<coord::index>(which).facts : expr_facts{}));
}

KERNELMILL_INLINE lean_vector<coordinate_id> kernel_graph::tiles_in(expr root_of_it) const {
    lean_vector<coordinate_id> found;
    for (coordinate_id const input : pool.coordinates_in(root_of_it)) {
        if (is<coord::tile>(input)) {
            found.push_back(input);
        }
    }
    return found;
}

KERNELMILL_INLINE coordinate_id kernel_graph::as_tile(expr root_of_it) const {
    expr_node const node = pool[root_of_it];
    coordinate_id const leaf{static_cast<std::uint32_t>(node.payload)};
    return node.is<ex::coordinate>() && is<coord::tile>(leaf) ? leaf : coordinate_id{};
}

KERNELMILL_INLINE formula kernel_graph::wave() {
    // Producers are added late, and a leaf keeps the facts that it was first given, so each count has a leaf of its
    // own.
    return of(pool.leaf(ex::wave{}, value_type::u32, waves, {evaluation_time::execution, true, waves - 1ULL, 1}));
}

KERNELMILL_INLINE formula kernel_graph::lane() {
    return of(pool.leaf(ex::lane{}, value_type::u32, 0, {evaluation_time::execution, false, gpu->wave_size - 1ULL, 1}));
}

KERNELMILL_INLINE formula kernel_graph::tile_count(int dimension_number) {
    coord::dimension const along = dimension(dimension_number);
    return (of(along.extent) + (along.tile - 1)) / along.tile;
}

KERNELMILL_INLINE formula kernel_graph::launched_workgroup() {
    return of(
        pool.leaf(ex::workgroup{}, value_type::u32, 0, {evaluation_time::execution, true, gpu->most_workgroups, 1}));
}

KERNELMILL_INLINE formula kernel_graph::place_in_cluster(int dimension_number) {
    return launched_workgroup() / (dimension_number == tiling.along_m ? 1 : tiling.cluster_along(tiling.along_m)) %
           tiling.cluster_along(dimension_number);
}

KERNELMILL_INLINE op_list kernel_graph::add_if(formula holds, op_list body) {
    coordinate_id const condition = add_uniform_tile();
    return {add(op::assign{condition, select(holds, number(op::conditional::holds), number(op::conditional::fails))}),
            add(op::conditional{condition, op::conditional::holds, add_body(std::move(body))})};
}

KERNELMILL_INLINE op_id kernel_graph::add_tile_loop(int dimension_number, op_list body) {
    return add(op::for_loop{dimension(dimension_number).counter, number(0), tile_count(dimension_number), 1,
                            add_body(std::move(body))});
}

KERNELMILL_INLINE std::optional<int> kernel_graph::looped_dimension(op_id which) const {
    auto const* loop = get_if<op::for_loop>(which);
    std::optional<tile_sweep> const sweep = loop != nullptr ? sweep_of(loop->counter) : std::nullopt;
    return sweep ? std::optional{sweep->dimension} : std::nullopt;
}

KERNELMILL_INLINE coordinate_id kernel_graph::condition_of(op_id which) const {
    auto const* branch = get_if<op::conditional>(which);
    auto const* loop = get_if<op::repeat>(which);
    return branch != nullptr ? branch->condition : loop != nullptr ? loop->condition : coordinate_id{};
}

KERNELMILL_INLINE dimension_set kernel_graph::divergence_of(op_id which) const {
    coordinate_id const condition = condition_of(which);
    return condition ? at<coord::tile>(condition).dimensions : 0;
}

KERNELMILL_INLINE std::optional<tile_sweep> kernel_graph::sweep_of(coordinate_id counter) const {
    tile_sweep const* const found = ranges::find(sweeps, counter, &tile_sweep::counter);
    return found == sweeps.end() ? std::nullopt : std::optional{*found};
}

KERNELMILL_INLINE coordinate_id kernel_graph::add_uniform_tile() {
    coordinate_id const tile = add_tile(element_type::u32, 0);
    lay_out(tile, {{{work_items()}}, {}});
    return tile;
}

KERNELMILL_INLINE bool kernel_graph::tensor_copies_fill_all_rings() const {
    for (coordinate_id const ring : rings) {
        if (at<coord::ring>(ring).filling_waves != 0) {
            return false;
        }
    }
    return true;
}

KERNELMILL_INLINE body_id kernel_graph::body_of(op_id which) const {
    operation const& held = operations[which];
    return is_among(op::nesting_kinds{}, held)
               ? visit_kinds<body_id>(op::nesting_kinds{}, held, [](auto const& kind) { return kind.body; })
               : body_id{};
}

KERNELMILL_INLINE op_list kernel_graph::clone(op_list const& list) {
    op_list copies;
    for (op_id const original : list) {
        op_id const copy = add(operation(operations[original]));
        if (body_id const body = body_of(original)) {
            body_id const copied = add_body(clone(op_list(bodies[body])));
            visit_kinds(op::nesting_kinds{}, operations[copy],
                        [&]<class Kind>(Kind const&) { held_as<Kind>(operations[copy]).body = copied; });
        }
        copies.push_back(copy);
    }
    return copies;
}

KERNELMILL_INLINE op_list kernel_graph::flatten(op_list const& list) const {
    op_list all;
    for (op_list waiting(list.rbegin(), list.rend()); !waiting.empty();) {
        all.push_back(waiting.back());
        waiting.pop_back();
        if (all.size() > operations.size()) {
            fail_internally("the graph is cyclic: {} #{} is reached without end", name_of(operations[all.back()]),
                            all.back().index);
        }
        if (body_id const body = body_of(all.back())) {
            waiting.insert(waiting.end(), bodies[body].rbegin(), bodies[body].rend());
        }
    }
    return all;
}

KERNELMILL_INLINE lean_vector<body_id> kernel_graph::all_bodies() const {
    lean_vector<body_id> outer_first{root};
    for (op_id const which : flatten(bodies[root])) {
        if (body_id const body = body_of(which)) {
            outer_first.push_back(body);
        }
    }
    return {outer_first.rbegin(), outer_first.rend()};
}

KERNELMILL_INLINE void kernel_graph::replace_each(function_ref<op_list(op_id)> replace) {
    for (body_id const body : all_bodies()) {
        op_list replaced;
        for (op_id const which : op_list(bodies[body])) {
            append(replaced, replace(which));
        }
        bodies[body] = std::move(replaced);
    }
}

KERNELMILL_INLINE exact_number reduction_identity(expr_kind combine, element_type type) {
    bool const is_maximum = combine.is<ex::maximum>();
    if (!is_maximum && !combine.is<ex::minimum>()) {
        return 0;
    }
    if (is_float(type)) {
        return double_from(real_bits::infinity | (is_maximum ? real_bits::sign : 0));
    }
    return is_maximum ? exact_number(static_cast<std::int64_t>(extended(type, lowest_bits(type)))) : highest_bits(type);
}

KERNELMILL_INLINE lean_vector<int> members(dimension_set set) {
    lean_vector<int> numbers;
    for (; set != 0; set &= set - 1) {
        numbers.push_back(std::countr_zero(set));
    }
    return numbers;
}

} // namespace kernelmill::detail
