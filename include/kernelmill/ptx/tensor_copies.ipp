#include <kernelmill/passes/distribution/work_order.hpp>
#include <kernelmill/ptx/tensor_copies.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail::ptx {

/// For boxes of so many rows.
inline argument_source tensor_map_for(kernel_graph const& data, coordinate_id which, coordinate_id through, int rows) {
    auto const& tensor = data.at<coord::tensor>(which);
    auto const& ring = data.at<coord::ring>(through);
    argument_source map{.tensor = tensor.argument,
                        .type = tensor.grain.is_packed() ? element_type::u4 : tensor.type,
                        .swizzle_bytes = ring.row_bytes};
    for (std::size_t axis = tensor.axes.size(); axis-- > 0;) {
        int const number = tensor.axes[axis].dimension;
        map.box.push_back(number == ring.inner   ? ring.box_row_bytes() / bytes_of(ring.type)
                          : number == ring.outer ? rows
                                                 : 1);
    }
    return map;
}

inline std::string address_of_map(emitter& out, backend& target, argument_source const& map) {
    std::string address = target.text(target.fresh(value_type::u64));
    target.line("mov.u64 {}, {};", address, backend::parameter(out.arguments.add_tensor_map(map)));
    target.line("cvta.param.u64 {0}, {0};", address);
    return address;
}

inline std::string corner_of(emitter& out, backend& target, piece const& box, bool hoist) {
    std::string corner;
    for (expr const place : box.places) {
        corner += (corner.empty() ? "" : ", ") + target.text(out.expressions.compute(place, hoist));
    }
    return corner;
}

/// Whether all who want an operand's tile load it at about the same time, and nobody later.
inline formula is_wanted_once(kernel_graph& data, int own) {
    kernel_tiling const& tiling = data.tiling;
    int const other = own == tiling.along_m ? tiling.along_n : tiling.along_m;
    int neighbours = 1;
    for (auto const& edge : data.transforms) {
        auto const* bands = held_if<transform::bands>(edge);
        neighbours = bands != nullptr && other == tiling.along_m ? bands->band : neighbours;
    }
    work_order const order(data);
    formula const alone = data.tile_count(other) <= tiling.cluster_along(other);
    formula together = data.tile_count(other) <= neighbours * tiling.cluster_along(other);
    if (tiling.persistent || tiling.splits_k()) {
        together = together | (data.of(data.tiles).as(value_type::u32) <= order.clusters());
    }
    return tiling.streams
               ? alone |
                     (together & (order.given(ex::sharing_value::steps) % order.given(ex::sharing_value::share) == 0))
               : together;
}

/// A bit for each workgroup of the cluster that differs from this one only along a dimension.
inline formula sharers_along(kernel_graph& data, int dimension) {
    int const step = dimension == data.tiling.along_m ? 1 : data.tiling.cluster_along(data.tiling.along_m);
    std::uint32_t bits = 0;
    for (int place = 0; place < data.tiling.cluster_along(dimension); ++place) {
        bits |= 1U << static_cast<unsigned>(place * step);
    }
    return data.number(bits) << (data.launched_workgroup() % data.tiling.cluster_size() -
                                 data.place_in_cluster(dimension) * step);
}

/// The mover fills what lies outside a tensor with zeros, but takes longer for those than for data. Along an operand's
/// own dimension they only give results at places that do not exist, so there boxes stop at the edge, and LDS keeps
/// what it held.
class tensor_load {
public:
    tensor_load(emitter& out, backend& target, op::tensor_copy const& copy)
        : out_(out), target_(target), data_(out.data), ring_(data_.at<coord::ring>(copy.ring)),
          boxes_(data_.plans[copy.plan].pieces),
          map_(tensor_map_for(data_, copy.tensor, copy.ring, boxes_.front().count)), own_(ring_.own),
          sharers_(ring_.multicast_along >= 0 ? data_.tiling.cluster_along(ring_.multicast_along) : 1) {
        auto const& tensor = data_.at<coord::tensor>(copy.tensor);
        auto const& axes = tensor.dimensions;
        is_view_ = tensor.is_view();
        // In a cluster of rows and columns, only a neighbour's data keep a workgroup from releasing a slot to it twice.
        bool const is_square = sharers_ > 1 && sharers_ < data_.tiling.cluster_size();
        own_axis_ = !data_.grid.contains(own_) || is_view_ || is_square
                        ? -1
                        : static_cast<int>(axes.end() - ranges::find(axes, own_)) - 1;
        map_.trimmed_axis = ring_.outer == own_ ? own_axis_ : -1;
    }

    void prefetch_maps() {
        target_.line("prefetch.tensormap [{}];", address_of_map(out_, target_, map_));
        if (map_.trimmed_axis >= 0) {
            target_.line("prefetch.tensormap [{}];", address_of_map(out_, target_, map_for_rest()));
        }
    }

    void start(std::string const& full_barrier) {
        std::string const mask =
            sharers_ > 1 ? ", " + target_.half_of(hoisted(sharers_along(data_, ring_.multicast_along)), target_.depth())
                         : "";
        lean_vector<std::pair<std::string, std::string>> copies;
        copies.reserve(boxes_.size());
        for (piece const& box : boxes_) {
            std::string const corner = corner_of(out_, target_, box, true);
            std::string const map = map_of(box);
            copies.emplace_back(guard_of(box),
                                formatted("[{}], [{}, {{{}}}], [{}]{}", target_.lds_address(hoisted(box.offset)), map,
                                          corner, full_barrier, mask));
        }
        target_.line("mbarrier.arrive.expect_tx.shared::cta.b64 _, [{}], {};", full_barrier,
                     target_.text(hoisted(bytes())));
        with_eviction_policy([&](std::string const& policy) {
            for (auto const& [guard, operands] : copies) {
                target_.line("{}cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes{}{} {}{};",
                             guard, map_.box.size(), mask.empty() ? "" : ".multicast::cluster",
                             policy.empty() ? "" : ".L2::cache_hint", operands, policy);
            }
        });
    }

private:
    value hoisted(expr root) { return out_.expressions.compute(root, true); }
    formula start_of(piece const& box) const { return data_.of(box.places[own_axis_]); }
    /// How many places along its own dimension lie inside the tensor.
    formula inside_from(formula start) const { return data_.of(data_.dimension(own_).extent).at_least(start) - start; }

    argument_source map_for_rest() const {
        argument_source rest = map_;
        rest.for_rest = true;
        return rest;
    }

    std::string map_of(piece const& box) {
        std::string map = address_of_map(out_, target_, map_);
        if (map_.trimmed_axis >= 0) {
            std::string const rest = address_of_map(out_, target_, map_for_rest());
            target_.line("selp.b64 {0}, {1}, {0}, {2};", map, rest,
                         target_.text(hoisted(inside_from(start_of(box)) < box.count)));
        }
        return map;
    }

    /// Only a cluster has tiles that start outside.
    std::string guard_of(piece const& box) {
        bool const starts_tile = own_axis_ >= 0 && data_.tiling.cluster_size() == 1 &&
                                 box.places[own_axis_] == boxes_.front().places[own_axis_];
        return own_axis_ < 0 || starts_tile
                   ? ""
                   : target_.guarded_by(hoisted(start_of(box) < data_.of(data_.dimension(own_).extent)));
    }

    /// Of this workgroup's boxes, and of those that others copy for it.
    formula bytes() const {
        int const whole = static_cast<int>(boxes_.size()) * boxes_.front().count * ring_.box_row_bytes() * sharers_;
        if (own_axis_ < 0) {
            return data_.number(whole);
        }
        int const tile = data_.dimension(own_).tile;
        int const unit = map_.trimmed_axis >= 0 ? 1 : static_cast<int>(map_.box[0]);
        formula const start =
            map_.trimmed_axis >= 0 && sharers_ > 1
                ? start_of(boxes_.front()) - data_.place_in_cluster(ring_.multicast_along) * (tile / sharers_)
                : start_of(boxes_.front());
        return (inside_from(start).at_most(tile) + (unit - 1)) / unit * (whole / (tile / unit));
    }

    /// What is wanted once goes first when the cache needs room. The rest has no hint at all, as on an H100 even
    /// evict_normal makes lines that many read much slower.
    void with_eviction_policy(function_ref<void(std::string const&)> emit) {
        cache_policy const asked = data_.tiling.options.loads;
        auto const is_shared_out = [&](int side) { return side >= unit_m || data_.grid.contains(side); };
        bool const knows_readers = is_shared_out(data_.tiling.along_m) && is_shared_out(data_.tiling.along_n) &&
                                   (own_ == data_.tiling.along_m || own_ == data_.tiling.along_n) && !is_view_;
        if (asked == cache_policy::coherent || (asked == cache_policy::usual && !knows_readers)) {
            emit({});
            return;
        }
        std::string const policy = target_.text(target_.fresh(value_type::u64));
        target_.line_at(0, "createpolicy.fractional.L2::evict_first.b64 {}, 1.0;", policy);
        if (asked == cache_policy::streaming) {
            emit(", " + policy);
            return;
        }
        formula const once = is_wanted_once(data_, own_);
        for (bool const hinted : {true, false}) {
            target_.begin_branch(hoisted(hinted ? once : ~once));
            emit(hinted ? ", " + policy : "");
            target_.end_branch();
        }
    }

    emitter& out_;
    backend& target_;
    kernel_graph& data_;
    coord::ring ring_;
    lean_vector<piece> const& boxes_;
    argument_source map_;
    /// The operand's own dimension, and its place among a box's axes; -1 if boxes stay whole.
    int own_;
    int own_axis_ = -1;
    int sharers_;
    bool is_view_ = false;
};

KERNELMILL_INLINE void prefetch_tensor_maps(emitter& out, backend& target) {
    kernel_graph const& data = out.data;
    for (op_id const which : data.flatten(data.bodies[data.root])) {
        if (auto const* copy = data.get_if<op::tensor_copy>(which)) {
            tensor_load(out, target, *copy).prefetch_maps();
        } else if (auto const* store = data.get_if<op::store>(which); store != nullptr && store->through) {
            target.line("prefetch.tensormap [{}];",
                        address_of_map(out, target,
                                       tensor_map_for(data, store->tensor, store->through,
                                                      data.plans[store->plan].pieces.back().count)));
        }
    }
}

KERNELMILL_INLINE void emit_tensor_load(emitter& out, backend& target, op::tensor_copy const& copy,
                                        std::string const& full_barrier) {
    tensor_load(out, target, copy).start(full_barrier);
}

KERNELMILL_INLINE void emit_tensor_store(emitter& out, backend& target, op::store const& store) {
    auto const ring = out.data.at<coord::ring>(store.through);
    lean_vector<std::pair<piece, value>> writes;
    int boxes = 0;
    for (piece const& part : out.data.plans[store.plan].pieces) {
        if (part.places.empty()) {
            writes.emplace_back(part, out.gather_piece(store.tile, part));
            continue;
        }
        target.start_operation(op::store::name);
        // The mover must have read what the slot held, from this tile or the one before.
        if (boxes == 0 || boxes >= ring.slots) {
            target.line("cp.async.bulk.wait_group.read {};", boxes == 0 ? 0 : ring.slots - 1);
            target.line("bar.warp.sync -1;");
        }
        for (auto const& [written, values] : std::exchange(writes, {})) {
            target.store(values, {.region = {memory_space::lds},
                                  .offset = out.expressions.compute(written.offset),
                                  .constant = written.constant,
                                  .in_blocks = out.data.plans[store.plan].in_blocks});
        }
        target.line("fence.proxy.async.shared::cta;");
        target.line("bar.warp.sync -1;");
        std::string const corner = corner_of(out, target, part, false);
        std::string const source = target.lds_address(out.expressions.compute(part.offset));
        target.begin_branch(target.elect(), true);
        target.line("cp.async.bulk.tensor.{}d.global.shared::cta.bulk_group [{}, {{{}}}], [{}];", part.places.size(),
                    address_of_map(out, target, tensor_map_for(out.data, store.tensor, store.through, part.count)),
                    corner, source);
        target.line("cp.async.bulk.commit_group;");
        target.end_branch();
        ++boxes;
    }
}

} // namespace kernelmill::detail::ptx
