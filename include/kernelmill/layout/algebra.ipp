#include <kernelmill/layout/algebra.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

/// The stride of a digit that would follow it.
inline int end_of(layout_digit digit) { return digit.stride * digit.size; }

inline bool is_kept(layout_term term) { return term.to != layout_digit::replicated && term.from.size > 1; }

/// Whether no sum of terms carries from one into another.
inline bool results_nest(layout const& map) {
    for (layout_term const& low : map.terms) {
        for (layout_term const& high : map.terms) {
            if (&low != &high && is_kept(low) && is_kept(high) && low.to == high.to && low.step <= high.step &&
                high.step % end_of(low.result()) != 0) {
                return false;
            }
        }
    }
    return true;
}

KERNELMILL_INLINE bool is_highest(layout const& map, layout_digit digit) {
    return ranges::none_of(map.terms, [&](layout_term other) {
        return other.from.axis == digit.axis && other.from.stride > digit.stride && other.from.size > 1;
    });
}

KERNELMILL_INLINE std::optional<layout> invert(layout const& map) {
    if (!results_nest(map)) {
        return std::nullopt;
    }
    layout inverse{{}, map.after, map.before};
    for (layout_term const term : map.terms) {
        if (is_kept(term)) {
            inverse.terms.push_back({term.result(), term.from.axis, term.from.stride});
        }
    }
    return inverse;
}

KERNELMILL_INLINE std::optional<layout> compose(layout const& outer, layout const& inner) {
    if (!outer.before.empty() || !inner.after.empty() || !results_nest(inner)) {
        return std::nullopt;
    }
    layout both{{}, inner.before, outer.after};
    for (layout_term const first : inner.terms) {
        if (!is_kept(first)) {
            both.terms.push_back({first.from});
            continue;
        }
        layout_digit const given = first.result();
        int covered = 1;
        for (layout_term const second : outer.terms) {
            int const low = std::max(given.stride, second.from.stride);
            int const high = std::min(end_of(given), end_of(second.from));
            if (second.from.axis != given.axis || low >= high) {
                continue;
            }
            if (low % given.stride != 0 || low % second.from.stride != 0 || high % low != 0) {
                return std::nullopt;
            }
            both.terms.push_back({{high / low, first.from.axis, first.from.stride * (low / given.stride)},
                                  second.to,
                                  second.step * (low / second.from.stride)});
            covered *= high / low;
        }
        if (covered != given.size) {
            return std::nullopt;
        }
    }
    return both;
}

KERNELMILL_INLINE std::optional<layout> left_divide(layout const& map, layout_term run) {
    bool divides = true;
    auto const scale_down = [&](int axis, int& stride, layout_digit unit) {
        if (axis == unit.axis) {
            divides = divides && stride % end_of(unit) == 0;
            stride /= end_of(unit);
        }
    };
    layout quotient{{}, map.before, map.after};
    int covered = 1;
    for (layout_term term : map.terms) {
        if (term.from.axis == run.from.axis && term.from.stride < run.from.size && term.from.size > 1) {
            int const taken = std::min(term.from.size, run.from.size / term.from.stride);
            divides =
                divides && term.to == run.to && term.step == run.step * term.from.stride && term.from.size % taken == 0;
            covered *= taken;
            term = {{term.from.size / taken, term.from.axis, term.from.stride * taken}, term.to, term.step * taken};
        }
        if (term.from.size > 1) {
            scale_down(term.from.axis, term.from.stride, run.from);
            scale_down(term.to, term.step, run.result());
            quotient.terms.push_back(term);
        }
    }
    for (lean_vector<layout_swizzle>* swizzles : {&quotient.before, &quotient.after}) {
        for (auto& [target, source] : *swizzles) {
            layout_digit const unit = swizzles == &quotient.before ? run.from : run.result();
            scale_down(target.axis, target.stride, unit);
            scale_down(source.axis, source.stride, unit);
        }
    }
    return divides && covered == run.from.size ? std::optional{quotient} : std::nullopt;
}

KERNELMILL_INLINE layout layout_of(lane_layout const& held) {
    layout map;
    for (int const axis : {work_item_axis, value_axis}) {
        int stride = 1;
        for (layout_digit const digit : axis == value_axis ? held.values : held.lanes) {
            map.terms.push_back({{digit.size, axis, stride}, digit.axis, digit.stride});
            stride *= digit.size;
        }
    }
    return map;
}

KERNELMILL_INLINE std::optional<lane_layout> lane_layout_of(layout const& map) {
    lean_vector<layout_term> terms = map.terms;
    ranges::sort_few_by(terms, [](layout_term term) { return term.from.stride; });
    lane_layout held;
    for (layout_term const term : terms) {
        layout_digits& digits = term.from.axis == value_axis ? held.values : held.lanes;
        if (digits.size() == most_digits) {
            return std::nullopt;
        }
        append_digit(digits, term.result());
    }
    return held;
}

} // namespace kernelmill::detail
