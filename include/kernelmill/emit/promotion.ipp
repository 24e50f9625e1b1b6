#include <kernelmill/emit/promotion.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE value promoter::factor(int index, int place) {
    auto const scale = [&](coordinate_id tile) {
        if (!tile) {
            return value{};
        }
        layout_digits const& sums = out_.data.at<coord::tile>(product_.accumulator).layout.values;
        return out_.element_of(tile, index_at(out_.data.at<coord::tile>(tile).layout.values, [&](int axis) {
                                   return axis == product_.k ? place : position_along(sums, axis, index);
                               }));
    };
    value const a = scale(product_.a_scales);
    value const b = scale(product_.b_scales);
    if (!a || !b) {
        return a ? a : b;
    }
    auto const* const known = ranges::find_if(factors_, [&](auto const& row) { return row[0] == a && row[1] == b; });
    return known != factors_.end() ? (*known)[2]
                                   : factors_.emplace_back(std::array{
                                         a, b, out_.expressions.apply(ex::multiply{}, value_type::f32, {a, b})})[2];
}

KERNELMILL_INLINE void promoter::add(int index, int place, value partial) {
    value const sum = out_.element_of(product_.accumulator, index);
    value const by = factor(index, place);
    machine_.move(sum, by ? out_.expressions.apply(ex::multiply_add{}, value_type::f32, {partial, by, sum})
                          : out_.expressions.apply(ex::add{}, value_type::f32, {sum, partial}));
}

} // namespace kernelmill::detail
