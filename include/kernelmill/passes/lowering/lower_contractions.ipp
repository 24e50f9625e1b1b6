#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/passes/lowering/lower_contractions.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE void lower_contractions::apply(kernel_graph& data) {
    struct loop_parts {
        op_list setup;
        id_set<op_id> operands;
        op_list multiplies;
    };
    tracer const trace(data);
    op_list rest = data.bodies[data.root];
    per_dimension<loop_parts> loops;
    for (op_id const which : rest) {
        if (auto const* found = data.get_if<op::contraction>(which)) {
            op::contraction const sum = *found;
            bool const left_is_a = (data.at<coord::tile>(sum.a).dimensions & only(data.tiling.along_m)) != 0;
            loop_parts& loop = loops.at(sum.dimension);
            loop.setup.push_back(data.add(op::assign{sum.result, data.pool.constant(sum.types.sum(), 0)}));
            loop.operands.insert(trace.dependencies(sum.a));
            loop.operands.insert(trace.dependencies(sum.b));
            for (coordinate_id const scales : {sum.a_scales, sum.b_scales}) {
                if (scales && data.is<coord::tile>(scales)) {
                    loop.operands.insert(trace.dependencies(scales));
                }
            }
            loop.multiplies.push_back(
                data.add(op::multiply{{left_is_a ? op::factors{sum} : sum.swapped(), sum.result, data.tiling.along_m,
                                       data.tiling.along_n, sum.dimension}}));
        }
    }

    // No contraction needs another's result, so all the loops can come first.
    op_list lowered;
    for (int dimension = 0; dimension < dimension_slots; ++dimension) {
        loop_parts const& loop = loops.at(dimension);
        if (loop.multiplies.empty()) {
            continue;
        }
        op_list body;
        erase_if(rest, [&](op_id which) {
            if (loop.operands.contains(which)) {
                body.push_back(which);
            }
            return loop.operands.contains(which) || data.get_if<op::contraction>(which) != nullptr;
        });
        append(body, loop.multiplies);
        append(lowered, loop.setup);
        lowered.push_back(data.add_tile_loop(dimension, body));
    }
    append(lowered, rest);
    data.bodies[data.root] = lowered;
}

} // namespace kernelmill::detail
