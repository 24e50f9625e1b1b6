#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/passes/distribution/split_k.hpp>
#include <kernelmill/passes/distribution/work_order.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>

namespace kernelmill::detail {

/// The workspace starts with a counter for each shared tile, which is 0 between launches. Slots for sums follow.
class k_splitter {
public:
    explicit k_splitter(kernel_graph& data) : data_(data), order_(data) {}

    void run() {
        op_list summing = data_.bodies[data_.visit.body];
        auto const* rule =
            ranges::find_if(summing, [&](op_id which) { return data_.get_if<op::join_parts>(which) != nullptr; });
        op_list loops(static_cast<op_id const*>(summing.begin()), rule);
        erase_if(loops, [&](op_id which) { return data_.looped_dimension(which) != data_.tiling.summed; });
        if (loops.empty()) {
            fail(
                "kernel \"{}\" cannot split its loop, whose bounds depend on a reduction or on a variable that changes",
                data_.source->name);
        }
        op_id const summing_loop = rule != summing.end() ? loops.back() : loops.front();
        // Every part frees the slots of the operands that it kept round the loop.
        op_list epilogue(std::find_if(ranges::find(summing, summing_loop) + 1, summing.end(),
                                      [&](op_id which) { return data_.get_if<op::release_slot>(which) == nullptr; }),
                         summing.end());
        summing.resize(summing.size() - epilogue.size());
        if (!epilogue.empty() && data_.get_if<op::join_parts>(epilogue.front()) != nullptr) {
            take_rule(data_.body_of(epilogue.front()));
            epilogue.erase(epilogue.begin());
        } else {
            find_sums(summing_loop, epilogue);
        }
        for (coordinate_id const tile : sums_) {
            data_.visit.saved_bytes += bytes_of_tile(tile);
        }
        summing.push_back(meet(epilogue));
        op_list const shortened{shorten(summing_loop, summing)};
        data_.bodies[data_.visit.body] = shortened;
    }

private:
    void take_rule(body_id rule) {
        for (op_id const which : data_.bodies[rule]) {
            if (auto const* saved = data_.get_if<op::load_sums>(which)) {
                sums_.insert(saved->like);
                earlier_[saved->like] = saved->tile;
            } else {
                rule_.push_back(which);
            }
        }
    }

    void find_sums(op_id loop, op_list const& epilogue) {
        tracer const inside(data_, {loop});
        tracer const after(data_, epilogue);
        for (trace_event const& event : inside.events()) {
            if (data_.is<coord::tile>(event.of) && event.writes() && !after.readers(event.of).empty()) {
                sums_.insert(event.of);
            }
        }
    }

    int bytes_of_tile(coordinate_id tile) const {
        auto const& shape = data_.at<coord::tile>(tile);
        return static_cast<int>(
            round_up(std::int64_t{count_of(shape.layout.values)} * bytes_of(shape.type) * data_.work_items(),
                     widest_access_bytes));
    }

    op_id binding(coordinate_id index, formula value, op_list body) {
        return data_.add(op::let{index, value, data_.add_body(std::move(body))});
    }

    op_id shorten(op_id which, op_list const& around) {
        int const summed = data_.tiling.summed;
        std::uint64_t const most = most_extent / data_.dimension(summed).tile;
        coordinate_id const first = data_.add_counter(most + 1);
        coordinate_id const trips = data_.add_counter(most + 1);
        op::for_loop const whole = *data_.get_if<op::for_loop>(which);
        auto& loop = held_as<op::for_loop>(data_.operations[which]);
        loop.first = data_.value_of(first);
        loop.end = data_.value_of(first) + data_.value_of(trips);
        formula start = order_.first_step();
        formula end = order_.end_step(summed);
        if (whole.first != data_.number(0).root || whole.end != data_.tile_count(summed).root) {
            data_.visit.counts_parts = true;
            formula const all = data_.of(whole.end) - data_.of(whole.first);
            formula const each = (all + (data_.tiling.split - 1)) / data_.tiling.split;
            end = data_.of(whole.first) + (start * each + each).at_most(all);
            start = data_.of(whole.first) + (start * each).at_most(all);
        }
        return binding(first, start, {binding(trips, end - data_.value_of(first), around)});
    }

    void add_if(op_list& list, formula holds, op_list body) { append(list, data_.add_if(holds, std::move(body))); }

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
    op_id move_sums(formula back, bool to_earlier = false) {
        formula const owner = order_.last_owner() - back;
        formula const slot =
            data_.tiling.streams ? owner * 2 + select(back == others(), data_.number(1), data_.number(0)) : owner;

        return at_place(order_.given(ex::sharing_value::first_slot) + slot * data_.tiling.cluster_size() +
                            order_.rank(),
                        data_.visit.saved_bytes, [&](formula address) {
                            op_list moves;
                            for (coordinate_id const tile : sums_) {
                                moves.push_back(data_.add(Kind{{to_earlier ? earlier_[tile] : tile, address}}));
                                address = address + bytes_of_tile(tile);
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
            data_.value_of(data_.visit.tile) * data_.tiling.cluster_size() + order_.rank(), 4, [&](formula address) {
                return op_list{
                    data_.add(op::count_arrivals{before, word, address, added, data_.plans.add({.slot = 0})})};
            });
    }

    formula others() const { return data_.value_of(others_); }
    formula own_place() const { return order_.last_owner() - order_.cluster(); }

    /// The order is always from the last owner to the first, whichever of them adds.
    op_list gather(formula arrived) {
        op_list list{count({}, -arrived)};
        coordinate_id const trip = data_.add_counter(most_extent);
        if (!rule_.empty()) {
            add_if(list, own_place() != 0, {move_sums<op::load_sums>(data_.number(0))});
            op_list body{move_sums<op::load_sums>(data_.value_of(trip), true)};
            append(body, rule_);
            list.push_back(data_.add(op::for_loop{trip, data_.number(1), others() + 1, 1, data_.add_body(body)}));
            return list;
        }
        op_list zeros;
        for (coordinate_id const tile : sums_) {
            zeros.push_back(data_.add(op::assign{tile, data_.pool.constant(data_.at<coord::tile>(tile).type, 0)}));
        }
        // With just two, either order gives the same bits, so both keep their own.
        formula const keeps = (own_place() == 0) | (others() == 1);
        add_if(list, ~keeps, zeros);
        formula const skips = select(keeps, data_.number(1), data_.number(0));
        formula const back = data_.value_of(trip) - select(keeps, own_place(), data_.number(0));
        // A trip waits for its loads, so those of several small parts are started together.
        int const together = std::clamp(64 * 4 * data_.work_items() / std::max(1, data_.visit.saved_bytes), 1, 8);
        list.push_back(
            data_.add(op::for_loop{trip, skips, others() + 1, 1, data_.add_body({move_sums<op::add_sums>(back)}),
                                   together < 4 ? 1 : together}));
        return list;
    }

    op_id meet(op_list const& epilogue) {
        others_ = data_.add_counter(most_extent);
        coordinate_id const before = data_.add_uniform_tile();
        coordinate_id const counted = data_.add_uniform_tile();
        op_list list{data_.add(op::assign{before, data_.number(0)}), data_.add(op::assign{counted, data_.number(0)})};
        if (data_.tiling.streams) {
            // The others took their parts in an earlier visit, so this one need seldom store its own.
            add_if(list, (others() > 0) & (own_place() == 0) & (order_.visit() > 0), {count(before, data_.number(0))});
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
    op_list rule_;
    /// By each of the sums, the tile in which the rule reads another part's.
    side_table<coordinate_id, coordinate_id> earlier_;
    coordinate_id others_;
};

KERNELMILL_INLINE void split_k::apply(kernel_graph& data) {
    if (data.tiling.splits_k()) {
        k_splitter(data).run();
    }
}

} // namespace kernelmill::detail
