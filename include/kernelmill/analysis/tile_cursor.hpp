// Finds the place of each value of a tile, and what the index planner's parts share beside that.
#pragma once

#include <kernelmill/analysis/coordinate_walk.hpp>
#include <kernelmill/graph/tensor_views.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

/// A walk that stands at one value of a tile, in whichever work-item runs it.
class tile_cursor {
public:
    tile_cursor(kernel_graph& data, coordinate_walk from, coordinate_id which)
        : walk(std::move(from)), data_(data), tile_(data.at<coord::tile>(which)) {
        for (int const number : members(tile_.dimensions)) {
            coordinate_id const origin = tile_.origin.at(number);
            origins_.emplace_back(number, origin ? walk.index(origin) : data.number(0));
        }
    }

    coordinate_walk walk;

    void move_to(int value, int shifted = 0, int by = 0) {
        for (auto const& [number, origin] : origins_) {
            int const position = position_along(tile_.layout.values, number, value) + (number == shifted ? by : 0);
            walk.bind(data_.dimension(number).within_tile, origin + position);
        }
    }

    void move_by(int number, formula places) {
        coordinate_id const place = data_.dimension(number).within_tile;
        walk.bind(place, walk.index(place) + places);
    }

    /// The conditions under which the value exists along `checked`; those that a loop changes come last.
    lean_vector<formula> bounds(dimension_set checked) {
        lean_vector<formula> conditions;
        for (int const number : edges_among(checked)) {
            auto const [first, end] = walk.existing_places(number);
            formula const place = walk.index(data_.dimensions.at(number));
            if (first && data_.pool.constant_of(first) != 0U) {
                conditions.push_back(data_.of(first) <= place);
            }
            conditions.push_back(is_before(number, place, data_.of(end)));
        }
        return conditions;
    }

    /// Those under which its element, or its block, lies inside a tensor.
    lean_vector<formula> bounds(dimension_set checked, coord::tensor const& tensor) {
        lean_vector<formula> conditions;
        for (coord::tensor_axis const& axis : tensor.axes) {
            if (axis.start) {
                conditions.push_back(place_along(axis) < data_.of(axis.extent));
            }
        }
        for (int const number : edges_among(checked)) {
            int const block = block_along(data_, tensor, number);
            conditions.push_back(is_before(number, walk.index(data_.dimensions.at(number)) / block,
                                           (data_.of(data_.dimension(number).extent) + (block - 1)) / block));
        }
        return conditions;
    }

    formula place_along(coord::tensor_axis const& axis) {
        formula const own = axis.dimension < 0 ? data_.number(0) : walk.index(data_.dimensions.at(axis.dimension));
        return axis.start ? own + walk.resolve(axis.start) : own;
    }

    /// Of the work-items that hold an element, only one stores it.
    lean_vector<formula> ownership() {
        return tile_.replica ? lean_vector{walk.index(tile_.replica) < 1} : lean_vector<formula>{};
    }

    lean_vector<piece> pieces(index_run run = {}) const {
        lean_vector<piece> all;
        for (int value = 0; value < count_of(tile_.layout.values); ++value) {
            if (value / run.step % run.length == 0) {
                all.push_back({value, run.step, run.length});
            }
        }
        return all;
    }

private:
    /// Where masks are predicates, a loop has too few to keep them, and would keep each place in a register instead.
    /// So constants are compared with the one number of places that are left.
    formula is_before(int number, formula place, formula end) {
        auto const [rest, constant] = split_constant(data_.pool, place);
        bool const may_wrap = walk.may_stray(number) &&
                              data_.pool.facts_of(rest).most + constant > std::numeric_limits<std::uint32_t>::max();
        // Where the waves that multiply also copy, the first place is worth its two further instructions too.
        bool const stays = constant == 0 && data_.gpu->producer_waves > 0;
        return data_.gpu->masks_by_offset || stays || may_wrap || data_.pool.constant_of(place)
                   ? place < end
                   : data_.number(constant) < end - end.at_most(data_.of(rest));
    }

    lean_vector<int> edges_among(dimension_set checked) const {
        lean_vector<int> numbers = members(checked);
        erase_if(numbers, [&](int number) { return walk.is_interior(number); });
        ranges::sort_few_by(numbers, [&](int number) {
            return std::pair{!data_.coordinates[data_.dimension(number).tile_index].given_by, number};
        });
        return numbers;
    }

    kernel_graph& data_;
    coord::tile tile_;
    lean_vector<std::pair<int, formula>> origins_;
};

/// None where there is no condition, or they always hold.
inline expr conjunction(lean_vector<formula> const& conditions) {
    if (conditions.empty()) {
        return {};
    }
    formula all = conditions.front();
    for (std::size_t at = 1; at < conditions.size(); ++at) {
        all = all & conditions[at];
    }
    return all.pool->constant_of(all) == 1U ? expr{} : all.root;
}

/// Leaves to the instruction as much of the constant as it can hold.
inline void set_piece_offset(piece& part, formula offset, std::uint32_t span) {
    auto const [rest, constant] = split_constant(*offset.pool, offset);
    part.constant = static_cast<std::uint32_t>(constant % span);
    part.offset = formula{offset.pool, rest} + (constant - part.constant);
}

inline std::optional<int> constant_slot(coordinate_walk& walk, coord::ring const& ring) {
    formula const slot = walk.resolve(ring.sequence) % ring.slots;
    auto const known = slot.pool->constant_of(slot);
    return known ? std::optional{static_cast<int>(*known)} : std::nullopt;
}

inline formula slot_address(coordinate_walk& walk, coord::ring const& ring) {
    return walk.resolve(ring.sequence) % ring.slots * ring.slot_bytes + ring.first_byte;
}

} // namespace kernelmill::detail
