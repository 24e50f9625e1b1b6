#include <kernelmill/passes/unroll_loops.hpp>

#include <numeric>

namespace kernelmill::detail {

KERNELMILL_INLINE void unroll_loops::run(kernel_graph& data) {
    data.replace_each([&](op_id which) -> op_list {
        auto const* found = data.get_if<op::for_loop>(which);
        if (found == nullptr || found->unroll == 1) {
            return {which};
        }
        op::for_loop const loop = *found;
        int const step = loop.step * loop.unroll;
        std::uint64_t const multiple =
            std::gcd(data.pool.facts_of(loop.first).multiple, static_cast<std::uint64_t>(step));
        coordinate_id const counter = data.add_counter(data.at<coord::index>(loop.counter).facts.most, multiple);
        op_list copies;
        for (int copy = 0; copy < loop.unroll; ++copy) {
            copies.push_back(data.add_setting(loop.counter, data.value_of(counter) + copy * loop.step,
                                              data.clone(op_list(data.bodies[loop.body]))));
        }
        return {data.add(op::for_loop{counter, loop.first, loop.end, step, data.add_body(copies)})};
    });
}

} // namespace kernelmill::detail
