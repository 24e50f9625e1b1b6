#include <kernelmill/graph/tracer.hpp>
#include <kernelmill/graph/work_order.hpp>
#include <kernelmill/passes/split_sums.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>

namespace kernelmill::detail {

/// The workspace starts with a counter for each shared tile, which is 0 between launches. Slots for sums follow.
class sum_splitter {
public:
    explicit sum_splitter(kernel_graph& data) : data_(data), order_(data) {}

    void run() {
        op_list summing = data_.bodies[data_.turn.body];
        auto const loop =
            ranges::find_if(summing, [&](op_id which) { return data_.looped_dimension(which).has_value(); });
        auto const rest = std::find_if(loop + 1, summing.end(),
                                       [&](op_id which) { return data_.get_if<op::set_coordinate>(which) == nullptr; });
        op_id const summing_loop = *loop;
        op_list const epilogue(rest, summing.end());
        summing.erase(rest, summing.end());

        tracer const trace(data_, {summing_loop});
        for (trace_event const& event : trace.events()) {
            if (data_.is<coord::tile>(event.of) && data_.at<coord::tile>(event.of).accumulator_group != 0) {
                sums_.insert(event.of);
            }
        }
        summing.push_back(meet(epilogue));
        op_list const shortened{shorten(summing_loop, summing)};
        data_.bodies[data_.turn.body] = shortened;
    }

private:
    op_id binding(coordinate_id index, formula value, op_list body) {
        return data_.add(op::let{index, value, data_.add_body(std::move(body))});
    }

    /// The loop still counts from 0, and its dimension starts further on.
    op_id shorten(op_id loop, op_list const& around) {
        int const summed = data_.looped_dimension(loop).value();
        coord::dimension const along = data_.dimension(summed);
        coordinate_id const first = data_.add_counter(most_extent / along.tile);
        coordinate_id const trips = data_.add_counter(most_extent / along.tile + 1);
        data_.at<coord::dimension>(data_.dimensions.at(summed)).first_tile = first;
        auto& places =
            held_as<transform::join>(data_.transforms[data_.coordinates[data_.dimensions.at(summed)].given_by]);
        places.parts.push_back(first);
        places.strides.push_back(data_.number(along.tile));

        expr const old_end = std::exchange(held_as<op::for_loop>(data_.operations[loop]).end, data_.value_of(trips));
        for (op_id const which : around) {
            if (auto* after = held_if<op::set_coordinate>(data_.operations[which]);
                after != nullptr && after->value == old_end) {
                after->value = data_.value_of(trips);
            }
        }
        return binding(first, order_.first_step(),
                       {binding(trips, order_.end_step(summed) - data_.value_of(first), around)});
    }

    coordinate_id add_number() {
        coordinate_id const tile = data_.add_tile(element_type::u32, 0);
        data_.lay_out(tile, {{{data_.work_items()}}, {}});
        return tile;
    }

    void add_if(op_list& list, formula holds, op_list body) {
        coordinate_id const condition = add_number();
        list.push_back(data_.add(op::assign{
            condition, select(holds, data_.number(op::conditional::holds), data_.number(op::conditional::fails))}));
        list.push_back(data_.add(op::conditional{condition, op::conditional::holds, data_.add_body(std::move(body))}));
    }

    /// Bound to an index, a place stays apart from the workspace's address, which is then an argument as it is.
    op_id at_place(formula place, int bytes, function_ref<op_list(formula)> work) {
        coordinate_id const index = data_.add_counter(most_extent);
        return binding(
            index, place,
            work(order_.given(ex::sharing_value::workspace) + data_.value_of(index).as(value_type::u64) * bytes));
    }

    /// Of the owner that comes `back` before the tile's last. In a stream a cluster is the first owner of one tile at
    /// most, and a later owner of one at most, so two slots do.
    template <class Kind>
    op_id move_sums(formula back) {
        formula const owner = order_.last_owner() - back;
        formula const slot =
            data_.cut.streams ? owner * 2 + select(back == others(), data_.number(1), data_.number(0)) : owner;
        int const work_items = data_.work_items();
        return at_place(order_.given(ex::sharing_value::first_slot) + slot * data_.cut.cluster_size() + order_.rank(),
                        4 * data_.sum_registers() * work_items, [&](formula address) {
                            op_list moves;
                            for (coordinate_id const tile : sums_) {
                                moves.push_back(data_.add(Kind{{tile, address}}));
                                address = address + count_of(data_.at<coord::tile>(tile).layout.values) *
                                                        bytes_of(data_.at<coord::tile>(tile).type) * work_items;
                            }
                            return moves;
                        });
    }

    op_id count(coordinate_id before, formula added) {
        coordinate_id const word = before ? data_.coordinates.add({coord::ring{.type = element_type::u32,
                                                                               .slot_bytes = widest_access_bytes,
                                                                               .sequence = data_.number(0),
                                                                               .offset = data_.join("offset", {}),
                                                                               .transient = true}})
                                          : coordinate_id{};
        return at_place(
            data_.value_of(data_.turn.tile) * data_.cut.cluster_size() + order_.rank(), 4, [&](formula address) {
                return op_list{
                    data_.add(op::count_arrivals{before, word, address, added, data_.plans.add({.slot = 0})})};
            });
    }

    formula others() const { return data_.value_of(others_); }
    formula own_place() const { return order_.last_owner() - order_.cluster(); }

    /// The order is always from the last owner to the first, whichever of them adds.
    op_list gather(formula arrived) {
        op_list list{count({}, -arrived)};
        op_list zeros;
        for (coordinate_id const tile : sums_) {
            zeros.push_back(data_.add(op::assign{tile, data_.pool.constant(data_.at<coord::tile>(tile).type, 0)}));
        }
        // With just two, either order gives the same bits, so both keep their own.
        formula const keeps = (own_place() == 0) | (others() == 1);
        add_if(list, ~keeps, zeros);
        coordinate_id const trip = data_.add_counter(most_extent);
        formula const skips = select(keeps, data_.number(1), data_.number(0));
        formula const back = data_.value_of(trip) - select(keeps, own_place(), data_.number(0));
        list.push_back(
            data_.add(op::for_loop{trip, skips, others() + 1, 1, data_.add_body({move_sums<op::add_sums>(back)})}));
        return list;
    }

    op_id meet(op_list const& epilogue) {
        others_ = data_.add_counter(most_extent);
        coordinate_id const before = add_number();
        coordinate_id const counted = add_number();
        op_list list{data_.add(op::assign{before, data_.number(0)}), data_.add(op::assign{counted, data_.number(0)})};
        if (data_.cut.streams) {
            // The others took their parts in an earlier turn, so this one need seldom store its own.
            add_if(list, (others() > 0) & (own_place() == 0) & (order_.turn() > 0), {count(before, data_.number(0))});
        }
        add_if(list, data_.value_of(before) != others(),
               {move_sums<op::save_sums>(own_place()), count(before, data_.number(1)),
                data_.add(op::assign{counted, data_.number(1)})});
        op_list finishing;
        add_if(finishing, others() > 0, gather(others() + data_.value_of(counted)));
        append(finishing, epilogue);
        add_if(list, data_.value_of(before) == others(), finishing);
        return binding(others_, order_.other_owners(), list);
    }

    kernel_graph& data_;
    work_order order_;
    id_set<coordinate_id> sums_;
    coordinate_id others_;
};

KERNELMILL_INLINE void split_sums::run(kernel_graph& data) {
    if (data.cut.shares_sums()) {
        sum_splitter(data).run();
    }
}

} // namespace kernelmill::detail
