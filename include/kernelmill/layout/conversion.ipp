#include <kernelmill/layout/algebra.hpp>
#include <kernelmill/layout/conversion.hpp>
#include <kernelmill/layout/tile_layouts.hpp>

#include <bit>

namespace kernelmill::detail {

/// Swaps one bit of the work-item with one of the value, and leaves the rest.
inline layout bit_swap(lane_layout const& held, int lane_bit, int value_bit) {
    int const lanes_above = count_of(held.lanes) / lane_bit / 2;
    int const values_above = count_of(held.values) / value_bit / 2;
    return {{{{2, work_item_axis, lane_bit}, value_axis, value_bit},
             {{2, value_axis, value_bit}, work_item_axis, lane_bit},
             {{lane_bit, work_item_axis, 1}, work_item_axis, 1},
             {{lanes_above, work_item_axis, 2 * lane_bit}, work_item_axis, 2 * lane_bit},
             {{value_bit, value_axis, 1}, value_axis, 1},
             {{values_above, value_axis, 2 * value_bit}, value_axis, 2 * value_bit}}};
}

/// One that gives a bit of the lane's number its meaning in `to`. Its `lane_bit` is 0 if there is none.
inline lane_exchange next_exchange(lane_layout const& from, lane_layout const& to, int exchange_width) {
    std::optional<layout> const holders = invert(layout_of(from));
    std::optional<layout> const sources = holders ? compose(*holders, layout_of(to)) : std::nullopt;
    for (layout_term const term : sources ? sources->terms : lean_vector<layout_term>{}) {
        int const bit = term.from.stride;
        if (term.from.axis != work_item_axis || term.to != value_axis || term.from.size % 2 != 0 ||
            bit >= exchange_width || !std::has_single_bit(static_cast<unsigned>(bit))) {
            continue;
        }
        std::optional<layout> const swapped = compose(layout_of(from), bit_swap(from, bit, term.step));
        std::optional<lane_layout> const result = swapped ? lane_layout_of(*swapped) : std::nullopt;
        if (result && swapped->terms[1].to != layout_digit::replicated) {
            return {bit, swapped->terms[1].result(), swapped->terms[0].result(), *result};
        }
    }
    return {};
}

KERNELMILL_INLINE layout_conversion choose_conversion(lane_layout const& from, lane_layout const& to,
                                                      int exchange_width) {
    // Each moves half of the values. LDS moves them all twice, and needs barriers.
    std::size_t const most_exchanges = 4;
    layout_conversion chosen;
    for (lane_layout held = from; !holds_the_same(held, to); held = chosen.exchanges.back().result) {
        lane_exchange const next = next_exchange(held, to, exchange_width);
        if (next.lane_bit == 0 || chosen.exchanges.size() == most_exchanges) {
            return {.through_lds = true};
        }
        chosen.exchanges.push_back(next);
    }
    return chosen;
}

} // namespace kernelmill::detail
