#include <kernelmill/graph/tracer.hpp>
#include <kernelmill/passes/fuse_moves.hpp>

#include <algorithm>

namespace kernelmill::detail {

/// Whether `which` loads, assigns or exchanges a tile that only `group` uses.
inline bool only_feeds(kernel_graph const& data, tracer const& trace, op_id which, op_list const& group) {
    if (!is_among(kind_set<op::load, op::assign, op::exchange>{}, data.operations[which])) {
        return false;
    }
    coordinate_id const tile = trace.events_by(which).back().of;
    op_list const readers = trace.readers(tile);
    return trace.writers(tile).size() == 1 && !readers.empty() &&
           std::ranges::all_of(readers, [&](op_id reader) { return std::ranges::count(group, reader) != 0; });
}

inline bool stores_alike(kernel_graph const& data, op_id first, op_id second) {
    auto const* one = data.get_if<op::store>(first);
    auto const* other = data.get_if<op::store>(second);
    return one != nullptr && other != nullptr &&
           data.at<coord::tile>(one->tile).layout == data.at<coord::tile>(other->tile).layout;
}

KERNELMILL_INLINE void fuse_moves::run(kernel_graph& data) {
    tracer const trace(data);

    for (body_id const body : data.all_bodies()) {
        op_list rest = data.bodies[body];
        op_list backwards;
        while (!rest.empty()) {
            op_list group{rest.back()};
            rest.pop_back();
            op_id const last = group.back();
            bool const takes_pieces = is_among(kind_set<op::store, op::lds_store, op::assign>{}, data.operations[last]);
            while (takes_pieces && !rest.empty() &&
                   (stores_alike(data, rest.back(), group.front()) || only_feeds(data, trace, rest.back(), group))) {
                group.insert(group.begin(), rest.back());
                rest.pop_back();
            }
            backwards.push_back(group.size() == 1 ? last : data.add(op::fused{data.add_body(group)}));
        }
        data.bodies[body].assign(backwards.rbegin(), backwards.rend());
    }
}

} // namespace kernelmill::detail
