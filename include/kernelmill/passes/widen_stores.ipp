#include <kernelmill/graph/tracer.hpp>
#include <kernelmill/passes/widen_stores.hpp>

#include <algorithm>

namespace kernelmill::detail {

/// Takes the lowest bit out of `digits[place]`, and returns it.
inline layout_digit take_lowest_bit(layout_digits& digits, std::size_t place) {
    layout_digit const bit{2, digits[place].axis, digits[place].stride};
    digits[place].size /= 2;
    digits[place].stride *= 2;
    return bit;
}

struct wider_layout {
    lane_layout layout;
    int lane_bit = 0;
    int distance = 0;
};

/// Doubles the first run of values: the lane bit that continues it trades places with the nearest bit of the values.
inline std::optional<wider_layout> with_longer_runs(lane_layout from, int exchange_width) {
    if (from.values.empty() || from.values[0].stride != 1) {
        return std::nullopt;
    }
    layout_digit const run = from.values[0];
    auto const can_give = [&](layout_digit digit) { return digit.axis == run.axis && digit.size % 2 == 0; };
    layout_digit const* const in_values = std::find_if(from.values.begin() + 1, from.values.end(), can_give);
    if (in_values == from.values.end()) {
        return std::nullopt;
    }
    wider_layout wider;
    int weight = 1;
    for (std::size_t place = 0; place < from.lanes.size(); ++place) {
        if (layout_digit const digit = from.lanes[place];
            can_give(digit) && digit.stride == run.size && weight < exchange_width) {
            wider.lane_bit = weight;
            wider.distance = in_values->stride;
            take_lowest_bit(from.lanes, place);
            wider.layout.lanes.push_back(take_lowest_bit(from.values, in_values - from.values.begin()));
            weight *= 2;
        }
        if (from.lanes[place].size > 1) {
            wider.layout.lanes.push_back(from.lanes[place]);
        }
        weight *= from.lanes[place].size;
    }
    from.values[0].size *= 2;
    wider.layout.values = from.values;
    return wider.lane_bit != 0 ? std::optional{wider} : std::nullopt;
}

/// The exchanges, in order, that give `sums` runs of `wanted`. The multiplies get a new tile, so that those who read
/// the old one need not change.
inline op_list exchange_sums(kernel_graph& data, tracer const& trace, coordinate_id sums, int wanted) {
    coord::tile const original = data.at<coord::tile>(sums);
    std::vector<wider_layout> steps;
    for (auto next = with_longer_runs(original.layout, data.gpu->exchange_width);
         next && next->layout.values[0].size <= wanted;
         next = with_longer_runs(next->layout, data.gpu->exchange_width)) {
        steps.push_back(*next);
    }
    if (steps.empty()) {
        return {};
    }
    coordinate_id source = data.coordinates.add({original});
    for (op_id const writer : trace.writers(sums)) {
        visit_kinds(kind_set<op::assign, op::start_multiply, op::multiply_fragments>{}, data.operations[writer],
                    [&](auto step) {
                        if constexpr (std::same_as<decltype(step), op::assign>) {
                            step.tile = source;
                        } else {
                            step.sums = source;
                        }
                        data.operations[writer] = operation(step);
                    });
    }
    data.at<coord::tile>(sums).accumulator_group = 0;
    op_list exchanges;
    for (wider_layout const& step : steps) {
        coordinate_id const result = &step == &steps.back() ? sums : data.add_tile(original.type, original.dimensions);
        data.lay_out(result, step.layout);
        exchanges.push_back(data.add(op::exchange{result, source, step.lane_bit, step.distance}));
        source = result;
    }
    return exchanges;
}

/// The longest run that some store could use.
inline int run_for_stores(kernel_graph const& data, coordinate_id sums) {
    layout_digits const& values = data.at<coord::tile>(sums).layout.values;
    int wanted = 1;
    for (store_declaration const& store : data.source->stores) {
        auto const& tensor = data.at<coord::tensor>(data.tensors.at(store.tensor));
        if (tensor.lies.wide && tensor.inner() == values[0].axis) {
            wanted = std::max(wanted, widest_access_bytes / bytes_of(tensor.type));
        }
    }
    return wanted;
}

KERNELMILL_INLINE void widen_stores::run(kernel_graph& data) {
    tracer const trace(data);
    id_set<coordinate_id> finished;
    std::size_t epilogue = 0;
    // The epilogue is what follows the last write of any sums, outside every loop. All that it reads must change alike.
    op_list const outermost = data.bodies[data.root];
    for (std::size_t place = 0; place < outermost.size(); ++place) {
        tracer const step(data, {outermost[place]});
        for (trace_event const& event : step.events()) {
            if (!data.is<coord::tile>(event.of) || data.at<coord::tile>(event.of).accumulator_group == 0) {
                continue;
            }
            auto const* assign = data.get_if<op::assign>(event.by);
            bool const feeds_more = event.writes() ? assign != nullptr && !data.pool.constant_of(assign->value)
                                                   : event.by != outermost[place];
            if (feeds_more || (event.writes() && finished.size() != 0)) {
                return;
            }
            if (event.writes()) {
                epilogue = place + 1;
            } else {
                finished.insert(event.of);
            }
        }
    }
    op_list exchanges;
    for (coordinate_id const sums : finished) {
        append(exchanges, exchange_sums(data, trace, sums, run_for_stores(data, sums)));
    }
    // Directly before the element-wise work, so that they fuse with it.
    auto const is_element_wise = [&](op_id which) {
        return is_among(kind_set<op::load, op::assign, op::store>{}, data.operations[which]);
    };
    op_list& list = data.bodies[data.root];
    list.insert(std::find_if(list.begin() + static_cast<std::ptrdiff_t>(epilogue), list.end(), is_element_wise),
                exchanges.begin(), exchanges.end());
}

} // namespace kernelmill::detail
