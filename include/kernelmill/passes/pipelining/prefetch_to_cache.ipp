#include <kernelmill/passes/pipelining/prefetch_to_cache.hpp>

namespace kernelmill::detail {

/// One for each load of a matrix by the loop's own fills, unless its place depends on data.
inline op_list prefetches_for(kernel_graph& data, op::for_loop const& loop, int looped) {
    op_list found;
    for (op_id const which : op_list(data.bodies[loop.body])) {
        for (op_id const step : data.get_if<op::fill>(which) != nullptr ? data.flatten({which}) : op_list{}) {
            auto const* load = data.get_if<op::load>(step);
            if (load == nullptr || !load->picks.empty()) {
                continue;
            }
            auto const& tensor = data.at<coord::tensor>(load->tensor);
            if (tensor.dimensions.size() > 1 && tensor.dimensions.contains(looped) && !tensor.is_view() &&
                tensor.lies.contiguous && tensor.grain.block == 1) {
                found.push_back(data.add(op::cache_prefetch{load->tile, load->tensor}));
            }
        }
    }
    return found;
}

KERNELMILL_INLINE op_list prefetch_to_cache::operator()(kernel_graph& data, op_id which,
                                                        op::for_loop const& loop) const {
    std::optional<int> const looped = data.looped_dimension(which);
    op_list const prefetches = looped && loop.step == 1 ? prefetches_for(data, loop, *looped) : op_list{};
    if (prefetches.empty()) {
        return {which};
    }
    // On an H100, four tiles ahead is slower.
    int const ahead = 2;
    formula const end = data.of(loop.end);
    formula const later = data.value_of(loop.counter) + ahead;
    op_list body = data.add_if(later < end, {data.add_setting(loop.counter, later, data.clone(prefetches))});
    append(body, data.bodies[loop.body]);
    data.bodies[loop.body] = body;
    op_id const opening = data.add(op::for_loop{loop.counter, loop.first, (data.of(loop.first) + ahead).at_most(end), 1,
                                                data.add_body(prefetches)});
    return {opening, which};
}

} // namespace kernelmill::detail
