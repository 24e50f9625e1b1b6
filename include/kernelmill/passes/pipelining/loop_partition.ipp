#include <kernelmill/passes/pipelining/loop_partition.hpp>

namespace kernelmill::detail {

inline op::lds_store const& clearing_store(kernel_graph const& data, op_id edge) {
    op_list const steps = data.flatten({edge});
    return *data.get_if<op::lds_store>(
        *ranges::find_if(steps, [&](op_id step) { return data.get_if<op::lds_store>(step) != nullptr; }));
}

KERNELMILL_INLINE bool require_no_edge(kernel_graph& data, trip_solver& solver, op_id loop, op_id edge) {
    dimension_set const masked = clearing_store(data, edge).masked;
    std::optional<int> const looped = data.looped_dimension(loop);
    // A dimension that is one tile long has no edge.
    auto const is_whole = [&](int number) {
        return looped ? number == *looped && solver.require_interior()
                      : data.dimension(number).extent == data.number(data.dimension(number).tile).root;
    };
    expr const condition = data.get_if<op::edge_only>(edge)->condition;
    return ranges::all_of(members(masked), is_whole) && (!condition || solver.require(condition, true));
}

KERNELMILL_INLINE loop_partition::loop_partition(kernel_graph& data, op_id loop) : data_(data) {
    trip_solver solver(data, loop);
    interior = solver.require_interior();
    dimension_set const along = interior ? only(*data.looped_dimension(loop)) : 0;
    for (op_id const outer : op_list(data.bodies[data.body_of(loop)])) {
        if (data.get_if<op::edge_only>(outer) != nullptr) {
            if (require_no_edge(data, solver, loop, outer)) {
                cleared_.insert(clearing_store(data, outer).ring);
                saves_work = true;
            }
            continue;
        }
        for (op_id const which : data.flatten({outer})) {
            if (auto const* assignment = data.get_if<op::assign>(which)) {
                bool const has_masks = assume_masks(solver, *assignment) || (assignment->masked & along) != 0;
                saves_work = saves_work || (has_masks && data.get_if<op::fill>(outer) == nullptr);
            }
        }
    }
    steady = solver.range();
}

KERNELMILL_INLINE bool loop_partition::assume(trip_solver& solver, expr condition, bool truth, int levels) {
    if (ranges::count(assumed_, condition, &std::pair<expr, expr>::first) != 0) {
        return true;
    }
    if (expr const index_value = index_value_of(data_, condition); index_value && solver.require(index_value, truth)) {
        assumed_.emplace_back(condition, data_.pool.constant(value_type::boolean, truth ? 1 : 0));
        return true;
    }
    expr_node const node = data_.pool[condition];

    if (levels == 0 || !(node.is<ex::bit_and>() || node.is<ex::bit_or>())) {
        return false;
    }
    // Where one side settles the whole, the other is left as it is.
    bool const first = assume(solver, node.operands[0], truth, levels - 1);
    return (first && node.is<ex::bit_or>() == truth) || assume(solver, node.operands[1], truth, levels - 1) || first;
}

/// A mask chooses between data and what is known at launch, or between a number and the zero that does nothing. In the
/// steady trips it lets the data through.
KERNELMILL_INLINE bool loop_partition::assume_masks(trip_solver& solver, op::assign const& assignment) {
    lean_vector<std::pair<expr, bool>> masks;
    id_set<expr> seen;
    auto const rank = [&](expr side) {
        return data_.pool.facts_of(side).when == evaluation_time::execution ? 2
               : data_.pool.constant_of(side) == 0U                         ? 1
                                                                            : 0;
    };
    data_.pool.bottom_up(
        assignment.value, [&](expr next) { return seen.contains(next); },
        [&](expr next) {
            seen.insert(next);
            if (expr_node const node = data_.pool[next];
                node.is<ex::select>() && rank(node.operands[1]) != rank(node.operands[2])) {
                masks.emplace_back(node.operands[0], rank(node.operands[1]) > rank(node.operands[2]));
            }
        });
    bool found = false;
    for (auto const& [condition, truth] : masks) {
        found = assume(solver, condition, truth) || found;
    }
    return found;
}

KERNELMILL_INLINE op_list loop_partition::without_masks(op_list const& work) const {
    op_list copy = data_.clone(work);
    erase_if(copy, [&](op_id which) {
        return data_.get_if<op::edge_only>(which) != nullptr && cleared_.contains(clearing_store(data_, which).ring);
    });
    for (op_id const which : assumed_.empty() ? op_list{} : data_.flatten(copy)) {
        if (auto* assignment = held_if<op::assign>(data_.operations[which])) {
            assignment->value = rewritten(data_.pool, assignment->value, [&](expr next) {
                auto const* const known = ranges::find(assumed_, next, &std::pair<expr, expr>::first);
                return known != assumed_.end() ? known->second : expr{};
            });
        }
    }
    return copy;
}

} // namespace kernelmill::detail
