#include <kernelmill/passes/join_rings.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

/// Leaves the first acquire and the first await of a trip, and the last release of each body, all on the first ring.
inline void keep_outer_steps(kernel_graph& data, op_id loop, lean_vector<coordinate_id> const& joined) {
    id_set<op_id> dropped;
    std::uint64_t kinds_seen = 0;
    auto const is_joined = [&](op_id which) {
        return is_among(op::slot_steps{}, data.operations[which]) &&
               ranges::count(joined, visit_kinds<coordinate_id>(op::slot_steps{}, data.operations[which],
                                                                [](op::slot_step const& step) { return step.ring; })) !=
                   0;
    };
    for (op_id const which : data.flatten({loop})) {
        if (is_joined(which) && data.get_if<op::release_slot>(which) == nullptr) {
            std::uint64_t const kind = 1ULL << data.operations[which].index();
            if ((std::exchange(kinds_seen, kinds_seen | kind) & kind) != 0) {
                dropped.insert(which);
            }
        }
    }
    for (body_id const body : data.all_bodies()) {
        op_id last;
        for (op_id const which : data.bodies[body]) {
            if (auto* release = held_if<op::release_slot>(data.operations[which]);
                release != nullptr && is_joined(which)) {
                release->ring = joined.front();
                if (op_id const earlier = std::exchange(last, which)) {
                    dropped.insert(earlier);
                }
            }
        }
        erase_if(data.bodies[body], [&](op_id which) { return dropped.contains(which); });
    }
}

/// Each takes whole groups of the eight rows that the swizzle spans. Only matrix instructions may read the tile, so
/// that one lane can release it for its warp.
inline void share_copies(kernel_graph& data, lean_vector<coordinate_id> const& joined) {
    auto const shared_along = [&](coordinate_id which) {
        auto const& ring = data.at<coord::ring>(which);
        return ring.outer == data.cut.along_m || ring.inner == data.cut.along_m ? data.cut.along_n : data.cut.along_m;
    };
    auto const divides = [&](coordinate_id which) {
        auto const& ring = data.at<coord::ring>(which);
        return ring.grain.bits <= 16 &&
               data.dimension(ring.outer).tile % (8 * data.cut.cluster_along(shared_along(which))) == 0;
    };
    if (data.cut.cluster_size() > 1 && ranges::all_of(joined, divides)) {
        for (coordinate_id const which : joined) {
            data.at<coord::ring>(which).multicast_along = shared_along(which);
        }
    }
}

/// A tile program's rings stay apart, as one may be free long before another.
KERNELMILL_INLINE void join_rings::run(kernel_graph& data) {
    for (op_id const loop : data.source->program ? op_list{} : op_list(data.bodies[data.root])) {
        lean_vector<coordinate_id> joined;
        bool all_moved = true;
        for (op_id const which : data.flatten({loop})) {
            if (auto const* fill = data.get_if<op::fill>(which)) {
                all_moved = all_moved && fill->ring && data.at<coord::ring>(fill->ring).path == data_path::mover;
                joined.push_back(fill->ring);
            }
        }
        if (joined.empty() || !all_moved) {
            continue;
        }
        keep_outer_steps(data, loop, joined);
        for (coordinate_id const ring : joined) {
            data.at<coord::ring>(ring).signalled_by = joined.front();
        }
        share_copies(data, joined);
    }
}

} // namespace kernelmill::detail
