#include <kernelmill/analysis/index_values.hpp>
#include <kernelmill/graph/moves.hpp>
#include <kernelmill/layout/tile_layouts.hpp>
#include <kernelmill/numeric/scale_order.hpp>
#include <kernelmill/passes/indexing/global_access.hpp>
#include <kernelmill/passes/indexing/index_planner.hpp>
#include <kernelmill/passes/staging/matrix_layouts.hpp>
#include <kernelmill/schedule/resources.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>

namespace kernelmill::detail {

KERNELMILL_INLINE formula index_planner::tile_address(coordinate_id tensor, pick_list const& picks) const {
    auto const memory = data_.at<coord::tensor>(tensor);
    coordinate_walk walk = walk_;
    for (int const number : memory.dimensions) {
        walk.bind(data_.dimension(number).within_tile, data_.number(0));
    }
    dimension_set from_start = straddled_dimensions(data_, memory);
    for (pick const axis : picks) {
        from_start |= only(axis.dimension);
    }
    for (int const number : members(from_start)) {
        walk.bind(data_.dimensions.at(number), data_.number(0));
    }
    expr const address =
        data_.pool.leaf(ex::address{}, value_type::u64, memory.argument, {evaluation_time::launch, true});
    formula start = data_.of(address) + walk.index(memory.offset, value_type::u64);
    bool strays = false;
    for (coord::tensor_axis const& axis : memory.axes) {
        if (axis.start) {
            start = start + walk.resolve(axis.start).as(value_type::i32).as(value_type::i64).as(value_type::u64) *
                                data_.of(axis.stride);
        }
        strays = strays || axis.start || walk.may_stray(axis.dimension);
    }
    // No lane accesses such a tile, but its address must leave the rest of a descriptor as it is.
    return strays && memory.lies.offset32 ? start & ~0ULL >> (64 - data_.gpu->descriptor_address_bits) : start;
}

KERNELMILL_INLINE formula index_planner::step_along(coordinate_id tensor, int dimension, int places) const {
    auto const memory = data_.at<coord::tensor>(tensor);
    coordinate_walk walk = walk_;
    for (int const number : memory.dimensions) {
        walk.bind(data_.dimensions.at(number), data_.number(number == dimension ? places : 0));
    }
    return walk.index(memory.offset, value_type::u64);
}

KERNELMILL_INLINE int index_planner::widest_along(int inner, pick_list const& picks, int at_most) const {
    dimension_set single = divergent_;
    for (pick const axis : picks) {
        single |= only(axis.dimension) | data_.at<coord::tile>(axis.places).dimensions;
    }
    return inner == layout_digit::replicated || (single & only(inner)) != 0 ? 1 : at_most;
}

/// Whether a loop's range may start or end within a run of so many places.
KERNELMILL_INLINE bool index_planner::is_cut_anywhere(int dimension, int run) const {
    if (dimension == layout_digit::replicated || walk_.is_interior(dimension)) {
        return false;
    }
    auto const [first, end] = walk_.existing_places(dimension);
    // An extent is a multiple of the run wherever there are runs.
    expr_node const last = data_.pool[end];
    expr const extent = data_.dimension(dimension).extent;
    expr const own_end = last.is<ex::minimum>() && last.operands.contains(extent)
                             ? last.operands[last.operands[0] == extent ? 1 : 0]
                             : end;
    return first && (data_.pool.facts_of(first).multiple % run != 0 ||
                     (own_end != extent && data_.pool.facts_of(own_end).multiple % run != 0));
}

/// `widest` is in bytes, and 1 stands for one element.
KERNELMILL_INLINE index_run index_planner::run_of(coordinate_id memory, coordinate_id tile, int widest,
                                                  bool stores) const {
    layout_digits const values = data_.at<coord::tile>(tile).layout.values;
    memory_grain const grain = grain_of(data_, memory);
    int const inner = inner_of(data_, memory);
    if (is_in_panels(data_, memory)) {
        auto const* tensor = held_if<coord::tensor>(data_.coordinates[memory].kind);
        int const outer = tensor != nullptr ? *(tensor->dimensions.end() - 2) : data_.at<coord::ring>(memory).outer;
        bool const pairs = widest >= 4 && !values.empty() && values[0] == layout_digit{2, outer, scale_panel_rows / 2};
        bool const fills_word =
            pairs && values.size() >= 2 && values[1] == layout_digit{2, inner, scale_panel_blocks / 2 * grain.block};
        return {fills_word ? 4 : pairs ? 2 : 1};
    }
    int const longest = widest == 1 ? 1 : std::max(1, grain.chunk_elements() * widest / widest_access_bytes);
    index_run const run = run_along(values, inner, longest, grain.block);
    if (grain.ways != 0 && !stores) {
        return run.length % (8 * grain.ways) == 0                           ? run
               : longest >= 8 && has_dealt_words(values, inner, grain.ways) ? index_run{8}
                                                                            : index_run{};
    }
    if (!grain.is_packed() || run.length == grain.chunk_elements() || (grain.bits == 4 && run.length > 1)) {
        return run;
    }
    index_run const least = stores ? run_along(values, inner, grain.unit(), grain.block) : index_run{};
    if (stores && least.length < grain.unit()) {
        fail("{} elements of {} bits share their bytes, so one work-item must store them together: along \"{}\", "
             "use a tile that is a multiple of {}, and no blocks",
             grain.unit(), grain.bits, data_.source->dimensions.at(inner), grain.unit());
    }
    return least;
}

/// The places of a block share their element, which is loaded once. A loop may carry the tile, so every load of it
/// must share the same registers: only the layout decides, and not which tile is loaded or how it is masked.
inline void share_loads(kernel_graph& data, tile_cursor cursor, coord::tensor const& memory,
                        lean_vector<piece>& pieces) {
    side_table<expr, piece const*> by_element;
    for (piece& part : pieces) {
        cursor.move_to(part.first_value);
        formula element = data.number(0);
        for (int const number : memory.dimensions) {
            coord::dimension const along = data.dimension(number);
            element = element * along.tile +
                      cursor.walk.index(along.within_tile) / std::gcd(block_along(data, memory, number), along.tile);
        }
        if (piece const*& earlier = by_element[element.root]; earlier != nullptr) {
            part.same_as = earlier->first_value;
        } else {
            earlier = &part;
        }
    }
}

KERNELMILL_INLINE index_plan index_planner::global_move(coordinate_id tile, coordinate_id tensor,
                                                        pick_list const& picks, bool stores, bool uniform) const {
    auto const memory = data_.at<coord::tensor>(tensor);
    int const inner = memory.inner();
    if (stores && memory.grain.is_packed() && widest_along(inner, picks, widest_access_bytes) == 1) {
        fail("\"{}\" has elements that share their bytes along \"{}\", so they cannot be stored one by one; use no "
             "scatter or condition that differs along it",
             data_.source->tensors.at(memory.argument).name, data_.source->dimensions.at(inner));
    }
    global_access mover(data_, walk_, tile, tensor, picks, stores, uniform);
    bool const in_runs = memory.lies.aligned && (straddled_dimensions(data_, memory) & only(std::max(inner, 0))) == 0 &&
                         !(stores && memory.grain.block > 1);
    int const widest = in_runs && !(stores && is_cut_anywhere(inner, memory.grain.chunk_elements()))
                           ? widest_along(inner, picks, data_.tiling.options.widest_access)
                           : 1;
    index_plan plan{.base = tile_address(tensor, picks), .uniform = uniform};
    for (piece part : mover.pieces(run_of(tensor, tile, widest, stores))) {
        if (mover.place(part) || !stores) {
            plan.pieces.push_back(part);
        }
    }
    if (has_blocks(data_, memory) && !stores && divergent_ == 0 && picks.empty() && !memory.grain.is_packed()) {
        share_loads(data_, {data_, walk_, tile}, memory, plan.pieces);
    }
    return plan;
}

/// Sixteen lanes read a block of 16 columns, a part of a row each, and each gets one column of it.
KERNELMILL_INLINE index_plan index_planner::transposing_read(op::lds_load const& move) const {
    auto const memory = data_.at<coord::ring>(move.ring);
    coordinate_walk first_of_16 = walk_;
    first_of_16.bind(data_.work_item, data_.lane() / 16 * 16 + data_.wave() * data_.gpu->wave_size);
    tile_cursor cursor(data_, first_of_16, move.tile);
    int const elements = memory.grain.transposed_elements();
    index_plan plan{.slot = constant_slot(cursor.walk, memory),
                    .hoist = true,
                    .transposes = true,
                    .pieces = cursor.pieces({elements})};
    for (piece& part : plan.pieces) {
        cursor.move_to(part.first_value, move.dimension, move.first);
        cursor.move_by(memory.outer, data_.lane() % 16 / (16 / elements));
        cursor.move_by(memory.inner, data_.lane() % (16 / elements) * elements);
        set_piece_offset(part, slot_address(cursor.walk, memory) + cursor.walk.index(memory.offset),
                         data_.gpu->lds_offset_span);
    }
    return plan;
}

inline void share_reads(lean_vector<piece>& pieces) {
    for (piece& part : pieces) {
        piece const* const first = ranges::find_if(
            pieces, [&](piece const& other) { return other.offset == part.offset && other.constant == part.constant; });
        part.same_as = first != &part ? first->first_value : -1;
    }
}

KERNELMILL_INLINE index_plan index_planner::lds_move(op::lds_load const& move, op::lds_store const* store) const {
    bool const stores = store != nullptr;
    dimension_set const masked = stores ? store->masked : 0;
    expr const unless = stores ? store->unless : expr{};
    auto const memory = data_.at<coord::ring>(move.ring);
    if (move.fragment && memory.inner != move.dimension && memory.grain.bits <= 16) {
        return transposing_read(move);
    }
    tile_cursor cursor(data_, walk_, move.tile);
    bool const ends_anywhere = memory.inner != layout_digit::replicated &&
                               ((masked | (unless ? varying_dimensions(data_, unless) : 0)) & only(memory.inner)) != 0;
    int const widest = move.fragment   ? widest_access_bytes
                       : ends_anywhere ? 1
                                       : widest_along(memory.inner, move.picks, data_.tiling.options.widest_access);
    index_plan plan{
        .slot = constant_slot(cursor.walk, memory),
        .hoist = (memory.row_bytes != 0 || memory.has_blocks()) && move.picks.empty() && !(stores && store->outside),
        .pieces = cursor.pieces(run_of(move.ring, move.tile, std::min(widest, memory.widest_access), stores))};

    formula const slot = slot_address(cursor.walk, memory);
    for (piece& part : plan.pieces) {
        cursor.move_to(part.first_value, move.dimension, move.first);
        if (coordinate_id const place = data_.dimension(move.dimension).within_tile; move.flipped != 0) {
            cursor.walk.bind(place, cursor.walk.index(place) ^ move.flipped);
        }
        if (int const ways = memory.grain.ways; !stores && part.count < 8 * ways) {
            coordinate_id const place = data_.dimension(memory.inner).within_tile;
            formula const stored = interleaved_place(cursor.walk.index(place), ways);
            part.places = {stored % 2 * 4};
            cursor.walk.bind(place, stored);
        }
        lean_vector<formula> conditions = stores ? cursor.ownership() : lean_vector<formula>{};
        lean_vector<formula> inside = cursor.bounds(masked);
        if (unless) {
            inside.push_back(cursor.walk.resolve(unless));
        }
        if (stores && store->outside) {
            expr const all = conjunction(inside);
            inside = {all ? ~data_.of(all) : data_.of(data_.pool.constant(value_type::boolean, 0))};
        }
        ranges::copy(inside, std::back_inserter(conditions));
        for (auto const [number, places] : move.picks) {
            cursor.walk.bind(data_.dimension(number).within_tile, data_.value_of(places));
            conditions.push_back(data_.value_of(places) < data_.dimension(number).tile);
            ranges::copy(cursor.bounds(only(number)), std::back_inserter(conditions));
        }
        set_piece_offset(part, slot + cursor.walk.index(memory.offset), data_.gpu->lds_offset_span);
        part.guard = conjunction(conditions);
    }
    if (memory.plain_row_bytes != 0 && !stores) {
        share_reads(plan.pieces);
    }
    return plan;
}

KERNELMILL_INLINE index_plan index_planner::placed_assignment(op::assign const& assignment, bool reads_index) const {
    tile_cursor cursor(data_, walk_, assignment.tile);
    index_plan plan{.pieces = cursor.pieces()};
    for (piece& part : plan.pieces) {
        cursor.move_to(part.first_value);
        part.value = reads_index ? cursor.walk.resolve(assignment.value).root : assignment.value;
        if (expr const inside = conjunction(cursor.bounds(assignment.masked))) {
            // For a narrow float the choice is made in f32, before the last rounding.
            expr_node const last = data_.pool[part.value];
            bool const narrow = is_narrow_float(last.type);
            formula const exact =
                data_
                    .of(narrow && last.is<ex::convert>() && data_.pool.type_of(last.operands[0]) == value_type::f32
                            ? last.operands[0]
                            : part.value)
                    .as(narrow ? value_type::f32 : last.type);
            formula const beyond = data_.of(data_.pool.constant(exact.type(), assignment.beyond.as(exact.type())));
            part.value = select(data_.of(inside), exact, beyond).as(last.type);
        }
    }
    return plan;
}

KERNELMILL_INLINE index_plan index_planner::lds_multiply(op::product const& product) const {
    matrix_instruction const& unit = instruction_of(data_, product);
    coordinate_walk first_lane = walk_;
    first_lane.bind(data_.work_item, data_.wave() * data_.gpu->wave_size);
    tile_cursor cursor(data_, first_lane, product.accumulator);
    int const values = count_of(data_.at<coord::tile>(product.accumulator).layout.values);
    coord::dimension const along_n = data_.dimension(product.n);
    int const block_values = unit.accumulator_values();
    int const row_values = along_n.tile / along_n.waves / unit.n * block_values;
    int const widest = instruction_width(unit, along_n.tile / along_n.waves) / unit.n * block_values;

    index_plan plan;
    for (int depth = 0; depth < data_.dimension(product.k).tile; depth += unit.k) {
        cursor.walk.bind(data_.dimension(product.k).within_tile, data_.number(depth));
        for (int value = 0; value < values; value += plan.pieces.back().count) {
            piece block{.first_value = value, .count = std::min(widest, row_values - value % row_values)};
            cursor.move_to(value);
            for (coordinate_id const operand : {product.a, product.b}) {
                if (data_.is<coord::tile>(operand)) {
                    layout_digits const& sums = data_.at<coord::tile>(product.accumulator).layout.values;
                    block.places.push_back(
                        data_.number(index_at(data_.at<coord::tile>(operand).layout.values, [&](int axis) {
                            return axis == product.k ? depth : position_along(sums, axis, value);
                        })));
                    continue;
                }
                auto const ring = data_.at<coord::ring>(operand);
                block.places.push_back(slot_address(cursor.walk, ring) + cursor.walk.index(ring.plain_offset));
            }
            plan.pieces.push_back(block);
        }
    }
    return plan;
}

} // namespace kernelmill::detail
