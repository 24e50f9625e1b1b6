#include <kernelmill/analysis/coordinate_walk.hpp>
#include <kernelmill/support/overloaded.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE coordinate_walk::coordinate_walk(kernel_graph& graph) : graph_(&graph) {
    bind(graph.work_item, graph.lane() + graph.wave() * graph.gpu->wave_size);
    bind(graph.workgroup, graph.launched_workgroup());
    for (int number = 0; number < std::ssize(graph.source->dimensions); ++number) {
        if (!graph.grid.contains(number) && (number != graph.tiling.reduced || !graph.tiling.shares_rows())) {
            bind(graph.dimension(number).tile_index, graph.number(0));
        }
    }
}

KERNELMILL_INLINE void coordinate_walk::bind(coordinate_id which, expr value) {
    erase_if(bound_, [which](auto const& binding) { return binding.first == which; });
    bound_.emplace_back(which, value);
}

KERNELMILL_INLINE void coordinate_walk::bind_index(coordinate_id which, expr value, bool interior) {
    bind(which, value);
    for (int number = 0; number < std::ssize(graph_->source->dimensions); ++number) {
        straying_ |= graph_->dimension(number).tile_index == which ? only(number) : 0;
    }
    std::optional<tile_sweep> sweep = graph_->sweep_of(which);
    if (!sweep) {
        return;
    }
    dimension_set const along = only(sweep->dimension);
    bind(graph_->dimension(sweep->dimension).tile_index, resolve(sweep->tile));
    interior_ = interior || sweep->whole_tiles ? interior_ | along : interior_ & ~along;
    straying_ |= !interior && sweep->tile != graph_->value_of(which).root ? along : 0;
    if (sweep->first_place) {
        sweep->first_place = resolve(sweep->first_place);
        sweep->end_place = resolve(sweep->end_place);
        ranged_.insert(ranged_.begin(), *sweep);
    }
}

KERNELMILL_INLINE coordinate_walk coordinate_walk::inside(op_id nesting) const {
    coordinate_walk inner = *this;
    auto const stands_for_itself = [&](coordinate_id index, bool interior = false) {
        inner.bind_index(index, graph_->value_of(index), interior);
    };
    visit_kinds(op::nesting_kinds{}, graph_->operations[nesting],
                overloaded{
                    [&](op::for_loop const& loop) { stands_for_itself(loop.counter, loop.interior); },
                    [&](op::let const& binding) { stands_for_itself(binding.index); },
                    [&](op::carry_count const& binding) { stands_for_itself(binding.index); },
                    [&](op::set_coordinate const& setting) {
                        inner.bind_index(setting.coordinate, inner.resolve(setting.value), setting.interior);
                    },
                    [](op::nesting auto const&) {},
                });
    return inner;
}

KERNELMILL_INLINE bool coordinate_walk::is_interior(int dimension) const {
    coord::dimension const along = graph_->dimension(dimension);
    // The grid has no workgroup past a dimension's last tile.
    bool const whole_in_grid = along.tile == 1 && graph_->coordinates[along.tile_index].given_by;
    return whole_in_grid || (interior_ & only(dimension)) != 0;
}

KERNELMILL_INLINE std::pair<expr, expr> coordinate_walk::existing_places(int dimension) const {
    tile_sweep const* const found = ranges::find(ranged_, dimension, &tile_sweep::dimension);
    return found != ranged_.end() ? std::pair{found->first_place, found->end_place}
                                  : std::pair{expr{}, graph_->dimension(dimension).extent};
}

KERNELMILL_INLINE formula coordinate_walk::follow(transform::split const& edge, coordinate_id wanted) {
    formula rest = index(edge.whole);
    std::size_t place = 0;
    for (; edge.parts[place] != wanted; ++place) {
        rest = rest / graph_->of(edge.sizes[place]);
    }
    // A last part with no size takes all that is left.
    return edge.sizes[place] ? rest % graph_->of(edge.sizes[place]) : rest;
}

KERNELMILL_INLINE formula coordinate_walk::follow(transform::bands const& edge, coordinate_id wanted) {
    formula const whole = index(edge.whole);
    formula const rows = graph_->of(edge.rows);
    formula const band_size = graph_->of(edge.columns) * rows.apply(ex::minimum{}, edge.band);
    formula const band = whole / band_size;
    formula const within = whole % band_size;
    formula const is_full = band < rows / edge.band;
    formula const last_rows = rows % edge.band;
    return wanted == edge.column ? select(is_full, within / edge.band, within / last_rows)
                                 : band * edge.band + select(is_full, within % edge.band, within % last_rows);
}

KERNELMILL_INLINE formula coordinate_walk::index(coordinate_id which, value_type type) {
    for (auto const& [bound, value] : bound_) {
        if (bound == which) {
            return graph_->of(value).as(type);
        }
    }
    transform_id const edge = graph_->coordinates[which].given_by;
    ensure(static_cast<bool>(edge), "nothing binds coordinate {} here", which.index);
    return visit_any<formula>(graph_->transforms[edge],
                              overloaded{
                                  [&](transform::join const& sum) {
                                      formula total = graph_->number(0).as(type);
                                      for (std::size_t place = 0; place < sum.parts.size(); ++place) {
                                          total = total + index(sum.parts[place]).as(type) *
                                                              graph_->of(sum.strides[place]).as(type);
                                      }
                                      return total;
                                  },
                                  [&](transform::placement const& placed) {
                                      return image(graph_->layouts[placed.by], byte_axis, graph_->number(0),
                                                   [&](int axis) { return index(placed.places.at(axis)); });
                                  },
                                  [&](transform::reversal const& down) {
                                      // The minimum changes nothing, but gives the result its bound.
                                      return (graph_->of(down.count) - 1 - index(down.whole))
                                          .at_most(graph_->at<coord::index>(which).facts.most);
                                  },
                                  [&](transform::chiplet_remap const& dealt) {
                                      formula const count = graph_->of(dealt.count);
                                      formula const hand = index(dealt.whole) % dealt.hands;
                                      return hand * (count / dealt.hands) + hand.at_most(count % dealt.hands) +
                                             index(dealt.whole) / dealt.hands;
                                  },
                                  [&](auto const& reversed) { return follow(reversed, which); },
                              });
}

KERNELMILL_INLINE formula coordinate_walk::resolve(expr root) {
    expr_node node = graph_->pool[root];
    if (coordinate_id const leaf{static_cast<std::uint32_t>(node.payload)};
        node.is<ex::coordinate>() && !graph_->is<coord::tile>(leaf)) {
        return index(leaf);
    }
    if (node.operands.empty() || node.facts.when != evaluation_time::execution) {
        return graph_->of(root);
    }
    for (expr& operand : node.operands) {
        operand = resolve(operand);
    }
    return graph_->of(simplified(graph_->pool, node.kind, node.type, node.operands));
}

} // namespace kernelmill::detail
