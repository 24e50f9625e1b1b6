// The address and the mask of one access to a tensor.
#pragma once

#include <kernelmill/analysis/tile_cursor.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

/// Stands at each piece of a move between a tile and a tensor, and gives it its address and mask.
class global_access {
public:
    global_access(kernel_graph& data, coordinate_walk const& walk, coordinate_id tile, coordinate_id tensor,
                  pick_list const& picks, bool stores, bool uniform)
        : data_(data), memory_(data.at<coord::tensor>(tensor)), in_tensor_(data, walk, tile), in_tile_(in_tensor_),
          checked_(set_of(memory_.dimensions)), stores_(stores) {
        for (int const number : members(checked_ & ~straddled_dimensions(data, memory_))) {
            in_tile_.walk.bind(data.dimension(number).tile_index, data.number(0));
        }
        if (stores) {
            common_ = uniform ? lean_vector{data.wave() < 1} : in_tensor_.ownership();
        }
        // Every workgroup of a row's cluster has what is stored once for the row.
        if (stores && data.tiling.shares_rows() &&
            (data.at<coord::tile>(tile).dimensions & only(data.tiling.reduced)) == 0) {
            common_.push_back(in_tensor_.walk.index(data.dimension(data.tiling.reduced).tile_index) < 1);
        }
        for (auto const [number, places] : picks) {
            in_tile_.walk.bind(data.dimensions.at(number), data.value_of(places));
            checked_ &= ~only(number);
            common_.push_back(data.value_of(places) < data.of(data.dimension(number).extent));
        }
        picked_ = set_of(memory_.dimensions) & ~checked_;
        checked_ |= stores ? data.at<coord::tile>(tile).dimensions : 0;
    }

    lean_vector<piece> pieces(index_run run) const { return in_tile_.pieces(run); }

    /// Returns false if no lane can ever make the access. It lies `further` than the piece's first value along some
    /// dimensions. The instruction holds offsets below `span`, if that is given, in place of the target's.
    bool place(piece& part, std::initializer_list<std::pair<int, formula>> further = {}, std::uint32_t span = 0) {
        for (tile_cursor* cursor : {&in_tile_, &in_tensor_}) {
            cursor->move_to(part.first_value);
            for (auto const& [number, places] : further) {
                cursor->move_by(number, places);
            }
        }
        lean_vector<formula> conditions = common_;
        for (int const number : stores_ ? memory_.dimensions : decltype(memory_.dimensions){}) {
            if (int const block = block_along(data_, memory_, number); block > 1) {
                conditions.push_back(position(number) % block < 1);
            }
        }
        ranges::copy(stores_ ? in_tensor_.bounds(checked_) : in_tensor_.bounds(checked_, memory_),
                     std::back_inserter(conditions));
        formula offset = in_tile_.walk.index(memory_.offset, memory_.lies.offset32 ? value_type::u32 : value_type::u64);
        memory_grain const grain = memory_.grain;
        if (grain.is_packed() && part.count == 1) {
            formula const bit =
                position(memory_.inner()) / std::max(grain.block, 2 * grain.ways) % grain.unit() * grain.bits;
            part.places = {bit % 8, masked(offset + ((bit + (grain.bits - 1)) / 8).as(offset.type()), conditions)};
            offset = offset + (bit / 8).as(offset.type());
        }
        // Three bytes, or three words, may be accessed one after another.
        set_piece_offset(part, offset, span != 0 ? span : data_.gpu->global_offset_span / (grain.bits == 6 ? 2 : 1));
        part.offset = masked(data_.of(part.offset), conditions);
        part.guard = memory_.lies.offset32 ? expr{} : conjunction(conditions);
        return ranges::none_of(conditions, [&](formula holds) { return data_.pool.constant_of(holds) == 0U; });
    }

private:
    formula position(int number) {
        return ((picked_ & only(number)) != 0 ? in_tile_ : in_tensor_).walk.index(data_.dimensions.at(number));
    }

    formula masked(formula offset, lean_vector<formula> const& conditions) {
        for (formula const condition : memory_.lies.offset32 ? conditions : lean_vector<formula>{}) {
            offset = select(condition, offset, data_.number(masked_offset));
        }
        return offset;
    }

    kernel_graph& data_;
    coord::tensor memory_;
    tile_cursor in_tensor_;
    tile_cursor in_tile_;
    dimension_set checked_;
    dimension_set picked_ = 0;
    bool stores_;
    lean_vector<formula> common_;
};

} // namespace kernelmill::detail
