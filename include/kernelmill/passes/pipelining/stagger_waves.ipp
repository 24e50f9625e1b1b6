#include <kernelmill/passes/pipelining/stagger_waves.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE op_list stagger_waves::operator()(kernel_graph& data, op_id which, op::for_loop const& loop) const {
    op_list& body = data.bodies[loop.body];
    auto const barrier_where = [&](op::matrix_turn turn) {
        return ranges::find_if(body, [&](op_id inner) {
            auto const* barrier = data.get_if<op::barrier>(inner);
            return barrier != nullptr && barrier->turn == turn;
        });
    };
    if (barrier_where(op::matrix_turn::ends) == body.end()) {
        return {which};
    }
    auto const meets = [&](op_id inner) {
        return is_among(kind_set<op::barrier, op::relayout>{}, data.operations[inner]);
    };
    if (ranges::count_if(data.flatten(body), meets) > 2) {
        data.operations[*barrier_where(op::matrix_turn::starts)] = op::barrier{};
        detail::erase(body, op_id{*barrier_where(op::matrix_turn::ends)});
        return {which};
    }
    formula const is_early = data.wave() < data.waves / 2;
    op_list list = data.add_if(~is_early, {data.add(op::barrier{})});
    list.push_back(which);
    append(list, data.add_if(is_early, {data.add(op::barrier{})}));
    return list;
}

} // namespace kernelmill::detail
