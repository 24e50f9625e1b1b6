#include <kernelmill/analysis/index_values.hpp>

namespace kernelmill::detail {

inline constexpr int most_index_operations = 384;

/// Counts as if nothing were shared, since the coordinate walk shares nothing.
inline bool fits_budget(expr_pool const& pool, expr value, int& budget) {
    expr_node const node = pool[value];
    --budget;
    return budget >= 0 && (node.facts.when != evaluation_time::execution ||
                           ranges::all_of(node.operands, [&](expr next) { return fits_budget(pool, next, budget); }));
}

inline expr with_index_values(kernel_graph& data, expr value) {
    expr_node node = data.pool[value];
    if (node.facts.when != evaluation_time::execution) {
        return is_float(node.type) ? expr{} : value;
    }
    if (coordinate_id const tile = data.as_tile(value)) {
        return data.at<coord::tile>(tile).index_value;
    }
    for (expr& operand : node.operands) {
        operand = with_index_values(data, operand);
        if (!operand || is_float(node.type)) {
            return {};
        }
    }
    // A tile holds a boolean as a byte.
    if (node.is<ex::convert>() && node.type == value_type::boolean) {
        expr_node const held = data.pool[node.operands[0]];
        if (held.is<ex::convert>() && data.pool.type_of(held.operands[0]) == value_type::boolean) {
            return held.operands[0];
        }
    }
    return node.operands.empty() ? value : simplified(data.pool, node.kind, node.type, node.operands);
}

KERNELMILL_INLINE expr index_value_of(kernel_graph& data, expr value) {
    auto const is_short = [&](expr whole) {
        int budget = most_index_operations;
        return whole && fits_budget(data.pool, whole, budget);
    };
    expr const found = is_short(value) ? with_index_values(data, value) : expr{};
    return is_short(found) ? found : expr{};
}

KERNELMILL_INLINE formula index_along(kernel_graph& data, int dimension) {
    coord::dimension const along = data.dimension(dimension);
    formula const start = data.value_of(along.tile_index) * along.tile;
    return along.tile == 1 ? start : start + data.value_of(along.within_tile);
}

KERNELMILL_INLINE dimension_set varying_dimensions(kernel_graph const& data, expr value) {
    dimension_set found = 0;
    lean_vector<coordinate_id> const leaves = data.pool.coordinates_in(value);
    for (int number = 0; number < std::ssize(data.source->dimensions); ++number) {
        found |= ranges::count(leaves, data.dimension(number).within_tile) != 0 ? only(number) : 0;
    }
    return found;
}

/// Returns whether `value` is affine.
inline bool add_affine_terms(kernel_graph& data, affine_form& sum, expr value, std::uint32_t times,
                             coordinate_id counter) {
    expr_node const node = data.pool[value];
    if (!is_integer(node.type) || bits_of(node.type) < 32) {
        return false;
    }
    dimension_set const varying = varying_dimensions(data, value);
    if (varying == 0 && ranges::count(data.pool.coordinates_in(value), counter) == 0) {
        sum.rest = sum.rest + data.of(value).as(value_type::u32) * times;
        return true;
    }
    auto const add = [&](std::size_t operand, std::uint32_t factor) {
        return add_affine_terms(data, sum, node.operands[operand], times * factor, counter);
    };
    if (node.is<ex::coordinate>()) {
        std::int64_t& factor = varying != 0 ? sum.per_place.at(std::countr_zero(varying)) : sum.per_trip;
        factor = static_cast<std::int32_t>(static_cast<std::uint32_t>(factor) + times);
        return true;
    }
    if (auto const factor = node.is<ex::multiply>() ? data.pool.constant_of(node.operands[1]) : std::nullopt) {
        return add(0, static_cast<std::uint32_t>(*factor));
    }
    return node.is<ex::convert>()
               ? add(0, 1)
               : (node.is<ex::add>() || node.is<ex::subtract>()) && add(0, 1) && add(1, node.is<ex::add>() ? 1 : ~0U);
}

KERNELMILL_INLINE std::optional<affine_form> affine_form_of(kernel_graph& data, expr value, coordinate_id counter) {
    affine_form sum{data.number(0)};
    return add_affine_terms(data, sum, value, 1, counter) ? std::optional{sum} : std::nullopt;
}

} // namespace kernelmill::detail
