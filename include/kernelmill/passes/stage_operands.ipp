#include <kernelmill/graph/lds_layouts.hpp>
#include <kernelmill/graph/operand_paths.hpp>
#include <kernelmill/graph/scale_fragments.hpp>
#include <kernelmill/graph/tensor_views.hpp>
#include <kernelmill/graph/tracer.hpp>
#include <kernelmill/passes/stage_operands.hpp>
#include <kernelmill/support/ranges.hpp>

#include <numeric>

namespace kernelmill::detail {

class operand_stager {
public:
    explicit operand_stager(kernel_graph& data) : data_(data), trace_(data) {}

    /// `sequence` counts the times that the body has run, if it is in a loop.
    void stage_body(body_id body, expr sequence) {
        for (op_id const which : op_list(data_.bodies[body])) {
            for (op_id const inner : data_.flatten({which})) {
                if (data_.get_if<op::multiply>(inner) != nullptr) {
                    stage_multiply(body, sequence, inner, which);
                }
            }
            if (body_id const nested = data_.body_of(which)) {
                stage_body(nested, sequence_inside(which, sequence));
            }
        }
    }

private:
    struct staged {
        /// A tile that is written more than once is staged anew for each multiply, which `only_for` names.
        struct purpose {
            body_id body;
            coordinate_id tile;
            int along = 0;
            int k = 0;
            element_type type{};
            op_id only_for;

            bool operator==(purpose const&) const = default;
        } wanted;
        coordinate_id ring;
        op_id release;
    };

    expr sequence_inside(op_id nesting, expr outer) {
        auto const* loop = data_.get_if<op::for_loop>(nesting);
        if (loop == nullptr) {
            return outer;
        }
        formula const trip = (data_.value_of(loop->counter) - data_.of(loop->first)) / loop->step;
        // Arrival barriers remember their phase from one run of the loop to the next; plain barriers do not.
        if (!outer || data_.gpu->producer_waves == 0) {
            return trip;
        }
        return data_.of(outer) * ((data_.of(loop->end) - data_.of(loop->first) + (loop->step - 1)) / loop->step) + trip;
    }

    void insert(body_id body, op_id next_to, bool after, op_id added) {
        op_list& list = data_.bodies[body];
        list.insert(ranges::find(list, next_to) + (after ? 1 : 0), added);
    }

    /// Stages the operands that belong in `body`: those computed there, and at the multiply itself any that are left.
    /// `user` is the operation of `body` that is or holds the multiply.
    void stage_multiply(body_id body, expr sequence, op_id multiply, op_id user) {
        op::multiply product = *data_.get_if<op::multiply>(multiply);
        product.interleave = interleave_for(data_, product);
        for (bool const is_a : {true, false}) {
            coordinate_id* const operand = is_a ? &product.a : &product.b;
            if (!data_.is<coord::tile>(*operand)) {
                continue;
            }
            op_list const writers = trace_.writers(*operand);
            staged::purpose const wanted{body,
                                         *operand,
                                         is_a ? product.m : product.n,
                                         product.k,
                                         is_a ? product.types.a : product.types.b,
                                         writers.size() == 1 ? op_id{} : multiply};
            bool const computed_here = writers.size() == 1 && ranges::count(data_.bodies[body], writers[0]) != 0;
            auto known = ranges::find(rings_, wanted, &staged::wanted);
            if (known != rings_.end()) {
                detail::erase(data_.bodies[body], known->release);
            } else if (computed_here || user == multiply) {
                known = rings_.insert(known, stage_operand(wanted, product, is_a, sequence, user));
            } else {
                continue;
            }
            *operand = known->ring;
            insert(body, user, true, known->release);
        }
        if (user == multiply && in_regular_loop(body)) {
            stage_scales(body, sequence, user, product.a_scales, product.m, product);
            stage_scales(body, sequence, user, product.b_scales, product.n, product);
        }
        data_.operations[multiply] = product;
    }

    /// Whether `body` is that of a loop over tiles, with no other control flow around it.
    bool in_regular_loop(body_id body) const {
        for (body_id outer = data_.root; outer != body;) {
            op_list const& list = data_.bodies[outer];
            auto const around = ranges::find_if(list, [&](op_id which) {
                return data_.looped_dimension(which) && ranges::any_of(data_.flatten({which}), [&](op_id inner) {
                           return data_.body_of(inner) == body;
                       });
            });
            if (around == list.end()) {
                return false;
            }
            outer = data_.body_of(*around);
        }
        return body != data_.root;
    }

    /// Scales that stay in their tensor are loaded by the lanes that need them.
    void stage_scales(body_id body, expr sequence, op_id multiply, coordinate_id& scales, int along,
                      op::product const& product) {
        if (!scales || path_of_scales(data_, scales) != scale_path::lds || data_.is_stored(scales)) {
            return;
        }
        coord::ring const ring = ring_for_scales(data_, scales, along, product);
        coordinate_id const tile = add_scales_to_stage(data_, ring, scales);
        op::slot_step const step = add_ring(ring, sequence, true);
        add_fill(body, multiply, step, {data_.add(op::load{tile, scales}), data_.add(op::lds_store{tile, step.ring})},
                 true);
        insert(body, multiply, true, data_.add(op::release_slot{step}));
        scales = step.ring;
    }

    /// The operations that compute `tile`, in order, if they can run anywhere; else none.
    op_list independent_slice(body_id body, coordinate_id tile) const {
        id_set<op_id> const needed = trace_.dependencies(tile);
        op_list slice;
        ranges::copy_if(data_.bodies[body], std::back_inserter(slice),
                        [&](op_id which) { return needed.contains(which); });
        auto const is_private = [&](trace_event const& event) {
            if (!data_.is<coord::tile>(event.of)) {
                return data_.is<coord::dimension>(event.of) ||
                       (data_.is<coord::tensor>(event.of) && !data_.is_stored(event.of));
            }
            op_list const readers = trace_.readers(event.of);
            auto const inside = [&](op_id reader) {
                return event.of == tile ? data_.get_if<op::multiply>(reader) != nullptr : needed.contains(reader);
            };
            return trace_.writers(event.of).size() == 1 && ranges::all_of(readers, inside);
        };
        auto const can_move = [&](op_id which) { // A reduction may need a barrier.
            return data_.get_if<op::reduce_tile>(which) == nullptr &&
                   ranges::all_of(trace_.events_by(which), is_private);
        };
        return slice.size() == needed.size() && ranges::all_of(slice, can_move) ? slice : op_list{};
    }

    op::slot_step add_ring(coord::ring ring, expr sequence, bool independent) {
        ring.slots = independent && sequence ? data_.cut.stages : 1;
        ring.sequence = sequence ? sequence : data_.number(0).root;
        ring.filling_waves =
            independent && data_.gpu->producer_waves > 0 ? data_.gpu->producer_waves : data_.cut.wave_count();
        data_.rings.push_back(data_.coordinates.add({ring}));
        return {data_.rings.back(), ring.sequence};
    }

    void add_fill(body_id body, op_id user, op::slot_step const& step, op_list work, bool independent) {
        work.insert(work.begin(), data_.add(op::acquire_slot{step}));
        work.push_back(data_.add(op::commit_slot{step}));
        insert(body, user, false, data_.add(op::fill{step.ring, data_.add_body(std::move(work)), independent}));
        insert(body, user, false, data_.add(op::await_slot{step}));
    }

    staged stage_operand(staged::purpose const& wanted, op::product const& product, bool is_a, expr sequence,
                         op_id user) {
        op_list const slice = staged_one_way(wanted) ? independent_slice(wanted.body, wanted.tile) : op_list{};
        op_list work = slice;
        coordinate_id const stored = zeroed_beyond(wanted.k, wanted.tile, work);
        auto const* first = slice.empty() ? nullptr : data_.get_if<op::load>(slice.front());
        bool const is_copy = first != nullptr && work.size() == 1 && first->picks.empty();
        op::slot_step const step =
            add_ring(ring_for_operand(data_, product, is_a, first, is_copy), sequence, !slice.empty());
        work.push_back(data_.add(op::lds_store{stored, step.ring}));
        erase_if(data_.bodies[wanted.body], [&](op_id which) { return ranges::count(slice, which) != 0; });
        add_fill(wanted.body, user, step, work, !slice.empty());
        return {wanted, step.ring, data_.add(op::release_slot{step})};
    }

    /// Whether every multiply that reads the tile wants the same ring.
    bool staged_one_way(staged::purpose const& wanted) const {
        return ranges::all_of(trace_.readers(wanted.tile), [&](op_id reader) {
            auto const* product = data_.get_if<op::multiply>(reader);
            auto const agrees = [&](coordinate_id operand, int along, element_type type) {
                return operand != wanted.tile || (along == wanted.along && type == wanted.type);
            };
            return product == nullptr || (product->k == wanted.k && agrees(product->a, product->m, product->types.a) &&
                                          agrees(product->b, product->n, product->types.b));
        });
    }

    /// A load gives zeros past the end of k, but a function of those, or a gather by them, need not be zero, and it
    /// would enter the sum.
    coordinate_id zeroed_beyond(int k, coordinate_id tile, op_list& filling) {
        op_list const writers = trace_.writers(tile);
        auto const ends_in_zeros = [&](op_id writer) {
            auto const* load = data_.get_if<op::load>(writer);
            return load != nullptr && data_.at<coord::tensor>(load->tensor).dimensions.contains(k) &&
                   block_along(data_, data_.at<coord::tensor>(load->tensor), k) == 1 &&
                   ranges::count(load->picks, k, &pick::dimension) == 0;
        };
        if (ranges::all_of(writers, ends_in_zeros)) {
            return tile;
        }
        if (auto* last = filling.empty() ? nullptr : held_if<op::assign>(data_.operations[filling.back()]);
            last && last->tile == tile) {
            last->masked |= only(k);
            return tile;
        }
        coord::tile const shape = data_.at<coord::tile>(tile);
        coordinate_id const copy = data_.add_tile(shape.type, shape.dimensions);
        filling.push_back(data_.add(op::assign{copy, data_.value_of(tile), only(k)}));
        return copy;
    }

    kernel_graph& data_;
    tracer const trace_;
    lean_vector<staged> rings_;
};

KERNELMILL_INLINE void stage_operands::run(kernel_graph& data) { operand_stager(data).stage_body(data.root, {}); }

} // namespace kernelmill::detail
