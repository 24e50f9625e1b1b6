#include <kernelmill/graph/coordinate_walk.hpp>
#include <kernelmill/support/overloaded.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE coordinate_walk::coordinate_walk(kernel_graph& graph) : graph_(&graph) {
    bind(graph.work_item, graph.lane() + graph.wave() * graph.gpu->wave_size);
    bind(graph.workgroup, graph.launched_workgroup());
    for (int number = 0; graph.source->program && number < std::ssize(graph.source->dimensions); ++number) {
        if (!graph.source->stores.front().spanned.contains(number)) {
            bind(graph.dimension(number).tile_index, graph.number(0));
        }
    }
}

KERNELMILL_INLINE void coordinate_walk::bind(coordinate_id which, expr value) {
    erase_if(bound_, [which](auto const& binding) { return binding.first == which; });
    bound_.emplace_back(which, value);
}

KERNELMILL_INLINE coordinate_walk coordinate_walk::inside(op_id nesting) const {
    coordinate_walk inner = *this;
    if (auto const* loop = graph_->get_if<op::for_loop>(nesting)) {
        inner.bind(loop->counter, graph_->value_of(loop->counter));
    } else if (auto const* binding = graph_->get_if<op::let>(nesting)) {
        inner.bind(binding->index, graph_->value_of(binding->index));
    } else if (auto const* setting = graph_->get_if<op::set_coordinate>(nesting)) {
        inner.bind(setting->coordinate, inner.resolve(setting->value));
        detail::erase(inner.interior_, setting->coordinate);
        if (setting->interior) {
            inner.interior_.push_back(setting->coordinate);
        }
    }
    return inner;
}

KERNELMILL_INLINE bool coordinate_walk::is_interior(int dimension) const {
    coord::dimension const along = graph_->dimension(dimension);
    // The grid has no workgroup past a dimension's last tile.
    bool const whole_in_grid = along.tile == 1 && graph_->coordinates[along.tile_index].given_by;
    return whole_in_grid || ranges::count(interior_, along.tile_index) != 0;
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
                                  [&](transform::swizzle const& mix) { return index(mix.column) ^ index(mix.row); },
                                  [&](transform::deal const& dealt) {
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
