#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/graph/copy_planner.hpp>
#include <kernelmill/graph/index_planner.hpp>
#include <kernelmill/graph/result_boxes.hpp>
#include <kernelmill/graph/tracer.hpp>
#include <kernelmill/passes/compute_indices.hpp>
#include <kernelmill/support/overloaded.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

using indexed_kinds = kinds_plus<kinds_plus<op::tile_moves, op::slot_steps>,
                                 kind_set<op::assign, op::relayout, op::mover_copy, op::direct_copy, op::start_multiply,
                                          op::open_window, op::advance_window, op::for_loop>>;

/// Where an operation stands.
struct index_context {
    bool fused = false;
    bool in_loop = false;
    dimension_set divergent = 0;
};

/// Every lane holds the same few words.
inline bool fits_scalar_path(kernel_graph const& data, coordinate_id which) {
    auto const& tile = data.at<coord::tile>(which);
    return !data.cut.frugal && bytes_of(tile.type) >= 4 &&
           count_of(tile.layout.values) * bytes_of(tile.type) <= widest_access_bytes && tile.is_uniform();
}

/// The scalar cache does not see stores. Outside a tile program, an input with the dimensions of the output may be it.
inline bool loads_as_scalar(kernel_graph const& data, op::load const& load) {
    dimension_set const lacked =
        set_of(data.source->stores.front().spanned) & ~data.at<coord::tile>(load.tile).dimensions;
    return !load.window && !data.is_stored(load.tensor) && fits_scalar_path(data, load.tile) &&
           (data.source->program || lacked != 0 || !load.picks.empty());
}

/// Scalar stores keep no order with other accesses, so this must be the only one to its tensor.
inline bool stores_as_scalar(kernel_graph const& data, tracer const& trace, op::store const& store,
                             index_context context) {
    return data.cut.options.scalar_stores && !context.in_loop && context.divergent == 0 &&
           fits_scalar_path(data, store.tile) && count_of(data.at<coord::tile>(store.tile).layout.values) == 1 &&
           trace.events_of(store.tensor).size() == 1;
}

inline void index_body(kernel_graph& data, tracer const& trace, body_id body, coordinate_walk walk,
                       index_context context) {
    index_planner const planner(data, walk, context.divergent);
    auto const tensor_of = [&](coordinate_id window) { return data.at<coord::window>(window).tensor; };
    auto const resolve = [&](expr& value) { value = value ? walk.resolve(value).root : value; };
    auto const plan = overloaded{
        [&](op::load& load) {
            index_plan pieces =
                planner.global_move(load.tile, load.tensor, load.picks, false, loads_as_scalar(data, load));
            // A load that stands alone holds its whole tile in registers, so it has few pieces.
            pieces.hoist = !context.fused && load.picks.empty() && data.at<coord::tensor>(load.tensor).lies.near &&
                           (load.window || !data.source->program);
            load.plan = data.plans.add(std::move(pieces));
        },
        [&](op::store& store) {
            store.plan =
                data.plans.add(store.through ? plan_result_boxes(data, walk, store)
                                             : planner.global_move(store.tile, store.tensor, store.picks, true,
                                                                   stores_as_scalar(data, trace, store, context)));
        },
        [&](op::lds_load& load) { load.plan = data.plans.add(planner.lds_move(load, false)); },
        [&](op::lds_store& store) {
            store.plan = data.plans.add(planner.lds_move({store.tile, store.ring, store.picks}, true, store.masked));
        },
        [&](op::relayout& move) {
            move.stores = data.plans.add(planner.lds_move({move.source, move.ring}, true));
            move.loads = data.plans.add(planner.lds_move({move.tile, move.ring}, false));
        },
        [&](op::assign& assign) {
            bool const reads_index = ranges::any_of(data.pool.coordinates_in(assign.value),
                                                    [&](coordinate_id input) { return !data.is<coord::tile>(input); });
            assign.plan = assign.masked != 0 || reads_index
                              ? data.plans.add(planner.placed_assignment(assign, reads_index))
                              : plan_id{};
        },
        [&](op::mover_copy& copy) { copy.plan = data.plans.add(plan_mover_copy(data, walk, copy)); },
        [&](op::direct_copy& copy) { copy.plan = data.plans.add(plan_direct_copy(data, walk, copy)); },
        [&](op::start_multiply& product) { product.plan = data.plans.add(planner.lds_multiply(product)); },
        [&](op::open_window& open) { open.plan = data.plans.add({planner.tile_address(tensor_of(open.window))}); },
        [&](op::advance_window& advance) {
            advance.plan = data.plans.add({planner.step_along(tensor_of(advance.window), advance.dimension,
                                                              data.dimension(advance.dimension).tile)});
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
            index_body(data, trace, nested, walk.inside(which),
                       {data.get_if<op::fused>(which) != nullptr,
                        context.in_loop || is_among(kind_set<op::for_loop, op::repeat>{}, data.operations[which]),
                        context.divergent | data.divergence_of(which)});
        }
    }
}

KERNELMILL_INLINE void compute_indices::run(kernel_graph& data) {
    // Only scalar stores need it.
    tracer const trace(data, data.cut.options.scalar_stores ? data.bodies[data.root] : op_list{});
    index_body(data, trace, data.root, coordinate_walk(data), {});
}

} // namespace kernelmill::detail
