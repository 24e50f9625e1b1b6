#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/analysis/trip_ranges.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE trip_solver::trip_solver(kernel_graph& data, op_id loop)
    : data_(data), loop_(*data.get_if<op::for_loop>(loop)), sweep_(data.sweep_of(loop_.counter)),
      range_{data.of(loop_.first), data.of(loop_.end)} {
    tracer const trace(data, {loop});
    for (trace_event const& event : trace.events()) {
        if (event.writes() && data.is<coord::index>(event.of) && event.of != loop_.counter) {
            changing_.insert(event.of);
        }
    }
}

/// a - b, or 0 if that would be negative.
inline formula saturating_difference(formula a, formula b) { return a.at_least(b) - b; }

KERNELMILL_INLINE bool trip_solver::require_interior() {
    if (!sweep_ || sweep_->step == 0 || std::exchange(is_interior_, true)) {
        return is_interior_;
    }
    coord::dimension const along = data_.dimension(sweep_->dimension);
    formula const origin = data_.of(sweep_->origin);
    formula const first =
        sweep_->first_place ? (data_.of(sweep_->first_place) + (along.tile - 1)) / along.tile : data_.number(0);
    formula const end = data_.of(sweep_->first_place ? sweep_->end_place : along.extent) / along.tile;
    bool const rises = sweep_->step > 0;
    if (!rises || sweep_->first_place) {
        range_.first = range_.first.at_least(rises ? saturating_difference(first, origin)
                                                   : saturating_difference(origin + 1, end));
    }
    range_.end =
        range_.end.at_most(rises ? saturating_difference(end, origin) : saturating_difference(origin + 1, first));
    return true;
}

KERNELMILL_INLINE bool trip_solver::require(expr condition, bool truth, bool exactly) {
    if (sweep_ && sweep_->step != 0) {
        expr const tile = data_.value_of(data_.dimension(sweep_->dimension).tile_index);
        condition = rewritten(data_.pool, condition, [&](expr next) { return next == tile ? sweep_->tile : expr{}; });
    }
    lean_vector<coordinate_id> const leaves = data_.pool.coordinates_in(condition);
    if (ranges::count(leaves, loop_.counter) == 0 ||
        ranges::any_of(leaves, [&](coordinate_id leaf) { return changing_.contains(leaf); })) {
        return false;
    }
    trip_range const before = range_;
    bool const solved = narrow(condition, truth, exactly);
    range_ = solved ? range_ : before;
    return solved;
}

KERNELMILL_INLINE std::optional<trip_solver::exact_sum> trip_solver::exact_sum_of(expr side) const {
    value_type const type = data_.pool.type_of(side);
    std::optional<affine_form> form = bits_of(type) == 32 ? affine_form_of(data_, side, loop_.counter) : std::nullopt;
    if (!form) {
        return std::nullopt;
    }
    bool const is_fixed = form->per_trip == 0 && form->is_uniform();
    bool const is_whole =
        data_.pool.facts_of(side).most < highest_bits(type) || side == data_.value_of(loop_.counter).root;
    // What stands beside the varying terms may be a negative offset, whatever the type.
    form->rest = form->rest.as(is_fixed ? type : is_whole ? value_type::u32 : value_type::i32).as(value_type::i64);
    return exact_sum{*form, !is_fixed && !is_whole};
}

/// low + gap <= high, at every place.
KERNELMILL_INLINE void trip_solver::require_order(affine_form const& low, affine_form const& high, int gap) {
    std::int64_t least = -gap;
    for (int number = 0; number < std::ssize(data_.source->dimensions); ++number) {
        least += std::min<std::int64_t>(0, high.per_place.at(number) - low.per_place.at(number)) *
                 (data_.dimension(number).tile - 1);
    }
    formula const spare = high.rest - low.rest + least;
    std::int64_t const per_trip = high.per_trip - low.per_trip;
    auto const trips_in = [&](formula amount) {
        return (amount.at_least(0).as(value_type::u64) / std::abs(per_trip)).at_most(~0U).as(value_type::u32);
    };
    if (per_trip > 0) {
        range_.first = range_.first.at_least(trips_in(-spare + (per_trip - 1)));
    } else if (per_trip < 0) {
        range_.end = range_.end.at_most(trips_in(spare - per_trip));
    } else {
        range_.end = select(spare < 0, data_.number(0), range_.end);
    }
}

KERNELMILL_INLINE bool trip_solver::narrow(expr condition, bool truth, bool exactly) {
    expr_node const node = data_.pool[condition];
    bool const varies = varying_dimensions(data_, condition) != 0;
    if (!varies && ranges::count(data_.pool.coordinates_in(condition), loop_.counter) == 0) {
        range_.end = select(truth ? data_.of(condition) : ~data_.of(condition), range_.end, data_.number(0));
        return true;
    }
    if (node.is<ex::bit_not>()) {
        return narrow(node.operands[0], !truth, exactly);
    }
    if (truth ? node.is<ex::bit_and>() : node.is<ex::bit_or>()) {
        return narrow(node.operands[0], truth, exactly) && narrow(node.operands[1], truth, exactly);
    }
    if (!exactly && (node.is<ex::bit_and>() || node.is<ex::bit_or>())) {
        // Either side is enough.
        trip_range const before = range_;
        return ranges::any_of(node.operands, [&](expr side) {
            range_ = before;
            return ranges::count(data_.pool.coordinates_in(side), loop_.counter) != 0 && narrow(side, truth, false);
        });
    }
    if (!node.is<ex::less>() && !node.is<ex::less_equal>()) {
        return false;
    }
    auto const low = exact_sum_of(node.operands[truth ? 0 : 1]);
    auto const high = exact_sum_of(node.operands[truth ? 1 : 0]);
    if (!low || !high || (exactly && (varies || low->may_wrap || high->may_wrap))) {
        return false;
    }
    value_type const type = data_.pool.type_of(node.operands[0]);
    auto const limit = [&](std::uint64_t bits) {
        return affine_form{data_.of(data_.pool.constant(value_type::i64, extended(type, bits)))};
    };
    for (exact_sum const& side : {*low, *high}) {
        if (side.may_wrap) {
            require_order(limit(lowest_bits(type)), side.form, 0);
            require_order(side.form, limit(highest_bits(type)), 0);
        }
    }
    require_order(low->form, high->form, node.is<ex::less>() == truth ? 1 : 0);
    return true;
}

KERNELMILL_INLINE trip_range trip_solver::range() const {
    formula const first = range_.first.root == loop_.first ? range_.first : range_.first.at_most(data_.of(loop_.end));
    return {first, data_.pool.constant_of(first) == 0U ? range_.end : range_.end.at_least(first)};
}

} // namespace kernelmill::detail
