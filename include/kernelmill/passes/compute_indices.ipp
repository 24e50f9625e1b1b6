#include <kernelmill/graph/index_planner.hpp>
#include <kernelmill/passes/compute_indices.hpp>
#include <kernelmill/support/overloaded.hpp>

namespace kernelmill::detail {

using indexed_kinds =
    kinds_plus<kinds_plus<op::tile_moves, op::slot_steps>, kind_set<op::assign, op::mover_copy, op::start_multiply,
                                                                    op::open_window, op::advance_window, op::for_loop>>;

inline void index_body(kernel_graph& data, body_id body, coordinate_walk walk, bool fused) {
    index_planner const planner(data, walk);
    auto const tensor_of = [&](coordinate_id window) { return data.at<coord::window>(window).tensor; };
    auto const resolve = [&](expr& value) { value = value ? walk.resolve(value).root : value; };
    auto const plan = overloaded{
        [&](op::load& load) {
            index_plan pieces = planner.global_move(load.tile, load.tensor, false);
            // A load that stands alone holds its whole tile in registers, so it has few pieces.
            pieces.hoist = !fused && data.at<coord::tensor>(load.tensor).lies.near;
            load.plan = data.plans.add(std::move(pieces));
        },
        [&](op::store& store) { store.plan = data.plans.add(planner.global_move(store.tile, store.tensor, true)); },
        [&](op::lds_load& load) {
            load.plan = data.plans.add(planner.lds_move(load.tile, load.ring, false, load.dimension, load.first));
        },
        [&](op::lds_store& store) { store.plan = data.plans.add(planner.lds_move(store.tile, store.ring, true)); },
        [&](op::assign& assign) {
            assign.plan = assign.masked != 0 ? data.plans.add(planner.masked_assignment(assign)) : plan_id{};
        },
        [&](op::mover_copy& copy) { copy.plan = data.plans.add(planner.mover_copy(copy)); },
        [&](op::start_multiply& product) {
            matrix_instruction const& unit = instruction_for(*data.gpu, data.at<coord::ring>(product.a).type, 0);
            product.plan = data.plans.add(planner.lds_multiply(product, unit));
        },
        [&](op::open_window& open) { open.plan = data.plans.add({planner.tile_address(tensor_of(open.window))}); },
        [&](op::advance_window& advance) {
            advance.plan = data.plans.add({planner.tile_step(tensor_of(advance.window), advance.dimension)});
        },
        [&](op::for_loop& loop) {
            resolve(loop.first);
            resolve(loop.end);
        },
        [&](op::slot_step& step) {
            resolve(step.sequence);
            resolve(step.when);
        },

    };
    for (op_id const which : data.bodies[body]) {
        if (is_among(indexed_kinds{}, data.operations[which])) {
            visit_kinds(indexed_kinds{}, data.operations[which], [&](auto step) {
                plan(step);
                data.operations[which] = operation(step);
            });
        }
        if (body_id const nested = data.body_of(which)) {
            index_body(data, nested, walk.inside(which), data.get_if<op::fused>(which) != nullptr);
        }
    }
}

KERNELMILL_INLINE void compute_indices::run(kernel_graph& data) {
    index_body(data, data.root, coordinate_walk(data), false);
}

} // namespace kernelmill::detail
