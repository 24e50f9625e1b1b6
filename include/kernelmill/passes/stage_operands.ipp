#include <kernelmill/graph/lds_layouts.hpp>
#include <kernelmill/graph/tensor_views.hpp>
#include <kernelmill/graph/tracer.hpp>
#include <kernelmill/passes/stage_operands.hpp>

#include <algorithm>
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
        list.insert(std::ranges::find(list, next_to) + (after ? 1 : 0), added);
    }

    /// Stages the operands that belong in `body`: those computed there, and at the multiply itself any that are left.
    /// `user` is the operation of `body` that is or holds the multiply.
    void stage_multiply(body_id body, expr sequence, op_id multiply, op_id user) {
        op::multiply product = *data_.get_if<op::multiply>(multiply);
        for (auto const& [operand, along] : {std::pair{&product.a, product.m}, std::pair{&product.b, product.n}}) {
            if (!data_.is<coord::tile>(*operand)) {
                continue;
            }
            op_list const writers = trace_.writers(*operand);
            staged::purpose const wanted{body, *operand, along, product.k, writers.size() == 1 ? op_id{} : multiply};
            bool const computed_here = writers.size() == 1 && std::ranges::count(data_.bodies[body], writers[0]) != 0;
            auto known = std::ranges::find(rings_, wanted, &staged::wanted);
            if (known != rings_.end()) {
                std::erase(data_.bodies[body], known->release);
            } else if (computed_here || user == multiply) {
                known = rings_.insert(known, add_ring(wanted, sequence, user));
            } else {
                continue;
            }
            *operand = known->ring;
            insert(body, user, true, known->release);
        }
        data_.operations[multiply] = product;
    }

    /// The operations that compute `tile`, in order, if they can run anywhere; else none.
    op_list independent_slice(body_id body, coordinate_id tile) const {
        id_set<op_id> const needed = trace_.dependencies(tile);
        op_list slice;
        std::ranges::copy_if(data_.bodies[body], std::back_inserter(slice),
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
            return trace_.writers(event.of).size() == 1 && std::ranges::all_of(readers, inside);
        };
        auto const can_move = [&](op_id which) { return std::ranges::all_of(trace_.events_by(which), is_private); };
        return slice.size() == needed.size() && std::ranges::all_of(slice, can_move) ? slice : op_list{};
    }

    coord::ring shape_ring(element_type type, int along, int k, op_list const& slice) {
        // An instruction that reads LDS itself takes either order, so the tile can keep that of its tensor.
        auto const* load = slice.empty() ? nullptr : data_.get_if<op::load>(slice.front());
        bool const keeps_order = load != nullptr && data_.at<coord::tensor>(load->tensor).inner() == along &&
                                 instruction_for(*data_.gpu, type, 0).reads_lds;
        return keeps_order ? operand_ring(data_, type, k, along, data_.dimension(along).waves)
                           : operand_ring(data_, type, along, k);
    }

    staged add_ring(staged::purpose const& wanted, expr sequence, op_id user) {
        body_id const body = wanted.body;
        coordinate_id const tile = wanted.tile;
        int const along = wanted.along;
        int const k = wanted.k;
        op_list const slice = staged_one_way(tile, along, k) ? independent_slice(body, tile) : op_list{};
        bool const independent = !slice.empty();
        coord::ring ring = shape_ring(data_.at<coord::tile>(tile).type, along, k, slice);
        ring.slots = independent && sequence ? data_.cut.stages : 1;
        ring.sequence = sequence ? sequence : data_.number(0).root;
        ring.filling_waves =
            independent && data_.gpu->producer_waves > 0 ? data_.gpu->producer_waves : data_.cut.wave_count();
        op::slot_step const step{data_.coordinates.add({ring}), ring.sequence};
        data_.rings.push_back(step.ring);

        op_list filling{data_.add(op::acquire_slot{step})};
        append(filling, slice);
        filling.push_back(data_.add(op::lds_store{zeroed_beyond(k, tile, filling), step.ring}));
        filling.push_back(data_.add(op::commit_slot{step}));
        std::erase_if(data_.bodies[body], [&](op_id which) { return std::ranges::count(slice, which) != 0; });
        insert(body, user, false, data_.add(op::fill{step.ring, data_.add_body(filling), independent}));
        insert(body, user, false, data_.add(op::await_slot{step}));
        return {wanted, step.ring, data_.add(op::release_slot{step})};
    }

    /// Whether every multiply that reads `tile` wants the same ring.
    bool staged_one_way(coordinate_id tile, int along, int k) const {
        return std::ranges::all_of(trace_.readers(tile), [&](op_id reader) {
            auto const* product = data_.get_if<op::multiply>(reader);
            return product == nullptr || (product->k == k && (product->a != tile || product->m == along) &&
                                          (product->b != tile || product->n == along));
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
                   std::ranges::count(load->picks, k, &pick::dimension) == 0;
        };
        if (std::ranges::all_of(writers, ends_in_zeros)) {
            return tile;
        }
        if (auto* last = std::get_if<op::assign>(&data_.operations[filling.back()]); last && last->tile == tile) {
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
    std::vector<staged> rings_;
};

KERNELMILL_INLINE void stage_operands::run(kernel_graph& data) { operand_stager(data).stage_body(data.root, {}); }

} // namespace kernelmill::detail
