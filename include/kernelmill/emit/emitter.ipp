#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/emit/emitter.hpp>
#include <kernelmill/emit/packing.hpp>
#include <kernelmill/graph/folds.hpp>
#include <kernelmill/support/overloaded.hpp>

#include <algorithm>

namespace kernelmill::detail {

KERNELMILL_INLINE emitter::tile_state& emitter::state_of(coordinate_id tile) {
    tile_state& state = tiles_[tile];
    if (state.elements.empty()) {
        state.elements.resize(count_of(data.at<coord::tile>(tile).layout.values));
        state.groups.resize(state.elements.size());
    }
    return state;
}

KERNELMILL_INLINE bool emitter::is_chosen(coordinate_id tile, int index) const {
    auto const& shape = data.at<coord::tile>(tile);
    for (auto const& [condition, chosen] : choices) {
        auto const& theirs = data.at<coord::tile>(condition);
        for (int const number : members(shape.dimensions & theirs.dimensions)) {
            if (position_along(shape.layout.values, number, index) !=
                position_along(theirs.layout.values, number, chosen)) {
                return false;
            }
        }
    }
    return true;
}

KERNELMILL_INLINE std::vector<int> emitter::chosen_values(coordinate_id tile) const {
    std::vector<int> chosen;
    for (int index = 0; index < count_of(data.at<coord::tile>(tile).layout.values); ++index) {
        if (is_chosen(tile, index)) {
            chosen.push_back(index);
        }
    }
    return chosen;
}

/// `given` are uniform registers that are there already.
KERNELMILL_INLINE value emitter::allocate_group(coordinate_id tile, piece const& part, value given) {
    auto const& shape = data.at<coord::tile>(tile);
    int const bytes = bytes_of(shape.type);
    value const group = given ? given : machine_.allocate(shape.type, part.count * bytes, shape.accumulator_group != 0);
    tile_state& state = state_of(tile);
    state.uniform = static_cast<bool>(given);
    state.groups[part.first_value] = part.count;
    for (int at = 0; at < part.count; ++at) {
        state.elements[part.first_value + at * part.value_step] = group.part(at * bytes, bytes);
    }
    return group;
}

/// Gives the tile its value at `index`, and perhaps others with it.
KERNELMILL_INLINE void emitter::produce(op_id producer, coordinate_id tile, int index) {
    if (data.get_if<op::assign>(producer) != nullptr) {
        state_of(tile).elements[index] = compute_element(producer, index);
    } else if (auto const* exchange = data.get_if<op::exchange>(producer)) {
        exchange_pair(*exchange, index);
    } else if (auto const* fold = data.get_if<op::fold>(producer)) {
        state_of(tile).elements[index] = fold_element(*fold, index);
    } else if (auto const* relayout = data.get_if<op::relayout>(producer)) {
        relay_slice(*relayout, index);
    } else {
        move_view const move = view_move(data.operations[producer]);
        std::vector<piece> const& pieces = data.plans[move.plan].pieces;
        int const step = pieces.front().value_step;
        load_piece(move, pieces[index / (step * pieces.front().count) * step + index % step]);
    }
}

KERNELMILL_INLINE value emitter::element_of(coordinate_id tile, int index) {
    tile_state& state = state_of(tile);
    if (!state.holds(index) && state.producer) {
        produce(state.producer, tile, index);
    }
    ensure(state.holds(index), "value {} of tile #{} is read before it is written", index, tile.index);
    return state.runs.empty()
               ? state.elements[index]
               : unpacked_code(expressions, state.run_of(index), state.place_in_run(index), state.grain.bits);
}

/// The element of `input` that goes with a value of `tile`.
KERNELMILL_INLINE value emitter::element_at(coordinate_id input, coordinate_id tile, int index) {
    layout_digits const& digits = data.at<coord::tile>(tile).layout.values;
    return element_of(input, index_at(data.at<coord::tile>(input).layout.values,
                                      [&](int axis) { return position_along(digits, axis, index); }));
}

KERNELMILL_INLINE void emitter::bind_single_elements(expr root) {
    expressions.forget_elements();
    for (coordinate_id const input : data.tiles_in(root)) {
        expressions.bind_element(input, element_of(input, 0));
    }
}

KERNELMILL_INLINE value emitter::registers_of(coordinate_id tile, int first, int count) {
    if (tile_state& state = state_of(tile); !state.runs.empty()) {
        return state.run_of(first).part(state.grain.bytes_of(state.place_in_run(first)), state.grain.bytes_of(count));
    }
    value const start = element_of(tile, first);
    ensure(element_of(tile, first + count - 1) == start.part((count - 1) * start.bytes, start.bytes),
           "values {} to {} of tile #{} are not neighbours", first, first + count - 1, tile.index);
    return start.part(0, count * start.bytes);
}

KERNELMILL_INLINE value emitter::gather_piece(coordinate_id tile, piece const& part, int bits) {
    if (tile_state& state = state_of(tile); bits < 8) {
        if (!state.holds(part.first_value) && state.producer) {
            produce(state.producer, tile, part.first_value);
        }
        if (!state.runs.empty() && state.grain.bits == bits && state.run.length == part.count &&
            state.run.step == part.value_step) {
            return state.run_of(part.first_value);
        }
    }
    std::vector<value> elements;
    bool in_place = true;
    for (int at = 0; at < part.count; ++at) {
        elements.push_back(element_of(tile, part.first_value + at * part.value_step));
        in_place = in_place && elements[at] == elements[0].part(at * elements[0].bytes, elements[0].bytes);
    }
    if (bits < 8) {
        return machine_.gather(packed_words(expressions, elements, bits)).part(0, part.count * bits / 8);
    }
    op_id const producer = state_of(tile).producer;
    int const bytes = part.count * elements[0].bytes;
    bool const allocated = !state_of(tile).uniform && (producer ? state_of(tile).groups[part.first_value] >= part.count
                                                                : state_of(tile).groups[0] != 0);
    return allocated && in_place && elements[0].offset % bytes == 0 ? elements[0].part(0, bytes)
                                                                    : machine_.gather(elements);
}

KERNELMILL_INLINE memory_region emitter::region_of(coordinate_id ring, plan_id plan) const {
    memory_region region{memory_space::lds, ring.index, data.plans[plan].slot.value_or(memory_region::any_slot)};
    auto const& own = data.at<coord::ring>(ring);
    int const first = own.first_byte + std::max(region.slot, 0) * own.slot_bytes;
    int const end = first + (region.slot < 0 ? own.slots : 1) * own.slot_bytes;
    for (coordinate_id const which : data.rings) {
        auto const& other = data.at<coord::ring>(which);
        for (int slot = 0; slot < other.slots && other.first_copy_bit >= 0; ++slot) {
            int const start = other.first_byte + slot * other.slot_bytes;
            // Slots that share a bit are only awaited sooner.
            region.copies |=
                start < end && first < start + other.slot_bytes ? 1U << (other.first_copy_bit + slot) % 32 : 0;
        }
    }
    return region;
}

KERNELMILL_INLINE memory_access emitter::access_for(move_view const& move, piece const& part) {
    index_plan const& plan = data.plans[move.plan];
    bounded_vector<value, most_indexed_axes> places;
    for (pick const axis : move.picks) {
        places.push_back(element_at(axis.places, move.tile, part.first_value));
    }
    for (std::size_t at = 0; at < places.size(); ++at) {
        expressions.bind_element(move.picks[at].places, places[at]);
    }
    bool const is_global = data.is<coord::tensor>(move.memory);
    machine_.start_operation(is_global ? (move.stores ? op::store::name : op::load::name)
                                       : (move.stores ? op::lds_store::name : op::lds_load::name));
    expressions.next_access();
    memory_access access{.region = is_global ? memory_region{memory_space::global, move.memory.index}
                                             : region_of(move.memory, move.plan),
                         .constant = part.constant,
                         .transposed_bits = plan.transposes ? grain_of(data, move.memory).bits : 0};
    if (is_global) {
        access.read_only = !data.is_stored(move.memory);
        access.window = move.window ? windows_[move.window]
                                    : expressions.window_at(plan.base, data.at<coord::tensor>(move.memory).lies.near);
    }
    if (move.window && plan.hoist && data.pool[part.offset].is<ex::select>()) {
        // Only the outermost mask differs between the tiles that a window visits.
        expressions.keep(data.pool[part.offset].operands[1]);
    }
    access.offset = expressions.compute(part.offset, plan.hoist);
    access.guard = part.guard ? expressions.compute(part.guard, plan.hoist) : value{};
    return access;
}

/// A tile that a loop carries already has its registers.
KERNELMILL_INLINE void emitter::load_piece(move_view const& move, piece const& part) {
    if (part.same_as >= 0) {
        for (int at = 0; at < part.count; ++at) {
            value const shared = element_of(move.tile, part.same_as + at * part.value_step);
            state_of(move.tile).elements[part.first_value + at * part.value_step] = shared;
        }
        return;
    }
    memory_access const access = access_for(move, part);
    memory_grain const grain = grain_of(data, move.memory);
    if (data.at<coord::tile>(move.tile).operand_group != 0 || (grain.is_packed() && part.count > 1)) {
        load_run(move, part, access);
        return;
    }
    if (element_type const type = data.at<coord::tile>(move.tile).type; data.plans[move.plan].uniform) {
        allocate_group(move.tile, part, machine_.load_uniform(type, part.count * bytes_of(type), access));
        return;
    }
    value const held = state_of(move.tile).elements[part.first_value];
    ensure(!held || state_of(move.tile).groups[part.first_value] == part.count,
           "tile #{} is written in pieces of two sizes", move.tile.index);
    value const to = held ? held.part(0, part.count * held.bytes) : allocate_group(move.tile, part);
    grain.is_packed() ? machine_.move(to, load_code(part, access, grain.bits)) : machine_.load(to, access);
}

KERNELMILL_INLINE void emitter::load_run(move_view const& move, piece const& part, memory_access const& access) {
    coord::tile const& shape = data.at<coord::tile>(move.tile);
    tile_state& state = state_of(move.tile);
    state.runs.resize(state.elements.size());
    state.run = {std::max(part.count, shape.operand_group), part.value_step};
    state.grain = grain_of(data, move.memory);
    if (value& whole = state.run_of(part.first_value); !whole) {
        whole = machine_.allocate(shape.type, state.grain.bytes_of(state.run.length), false);
    }
    machine_.load(registers_of(move.tile, part.first_value, part.count), access);
}

KERNELMILL_INLINE value emitter::load_code(piece const& part, memory_access access, int bits) {
    auto const load_byte = [&] {
        value const byte = machine_.allocate(value_type::u8, 1, false);
        machine_.load(byte, access);
        return byte;
    };
    value const first = load_byte();
    value last = first;
    if (8 % bits != 0) {
        access.offset = expressions.compute(part.places[1]);
        access.constant = 0;
        last = load_byte();
    }
    return code_in_bytes(expressions, first, last, expressions.compute(part.places[0]), bits);
}

/// No instruction stores the three bytes that four codes of 6 bits take.
KERNELMILL_INLINE void emitter::store_piece(value gathered, move_view const& move, piece const& part) {
    memory_access access = access_for(move, part);
    if (data.plans[move.plan].uniform) {
        machine_.store_uniform(gathered, access);
        return;
    }
    int const size = gathered.bytes == 3 ? 1 : gathered.bytes;
    for (int at = 0; at < gathered.bytes; at += size, access.constant += size) {
        machine_.store(gathered.part(at, size), access);
    }
}

/// Produces the slice that holds the value at `index`.
KERNELMILL_INLINE void emitter::relay_slice(op::relayout const& step, int index) {
    layout_digits slices;
    std::ranges::copy(step.slices, std::back_inserter(slices));
    auto const slice_of = [&](coordinate_id tile, int place) {
        return index_at(
            slices, [&](int axis) { return position_along(data.at<coord::tile>(tile).layout.values, axis, place); });
    };
    int const slice = slice_of(step.tile, index);
    if (std::ranges::any_of(state_of(step.tile).groups, [](int length) { return length != 0; })) {
        barrier(false);
    }
    for (piece const& part : data.plans[step.stores].pieces) {
        if (slice_of(step.source, part.first_value) == slice) {
            value const gathered = gather_piece(step.source, part);
            store_piece(gathered, {step.source, step.ring, {}, {}, step.stores, true}, part);
        }
    }
    barrier(false);
    for (piece const& part : data.plans[step.loads].pieces) {
        if (slice_of(step.tile, part.first_value) == slice) {
            load_piece({step.tile, step.ring, {}, {}, step.loads}, part);
        }
    }
}

KERNELMILL_INLINE value emitter::compute_element(op_id assignment, int index) {
    op::assign const step = *data.get_if<op::assign>(assignment);
    std::vector<coordinate_id> const& inputs = state_of(step.tile).inputs;
    std::vector<value> elements(inputs.size());
    std::ranges::transform(inputs, elements.begin(),
                           [&](coordinate_id input) { return element_at(input, step.tile, index); });
    machine_.start_operation(op::assign::name);
    for (std::size_t at = 0; at < elements.size(); ++at) {
        expressions.bind_element(inputs[at], elements[at]);
    }
    return expressions.compute(step.plan ? data.plans[step.plan].pieces[index].value : step.value);
}

/// Produces the value at `index`, and the one that comes from the same two of the source.
KERNELMILL_INLINE void emitter::exchange_pair(op::exchange const& step, int index) {
    layout_digits const& digits = data.at<coord::tile>(step.tile).layout.values;
    int const gained = position_along(digits, step.gained.axis, index) / step.gained.stride % 2 * step.gained.stride;
    // With the gained bit cleared, and one step along `further`.
    auto const index_in = [&](coordinate_id tile, layout_digit further) {
        return index_at(data.at<coord::tile>(tile).layout.values, [&](int axis) {
            return position_along(digits, axis, index) - (axis == step.gained.axis ? gained : 0) +
                   (axis == further.axis ? further.stride : 0);
        });
    };
    value near_held = element_of(step.source, index_in(step.source, {}));
    value far_held = element_of(step.source, index_in(step.source, step.given));
    machine_.start_operation(op::exchange::name);
    if (!machine_.swap_lanes(near_held, far_held, step.lane_bit)) {
        // The two tiles' leaves only stand for these values.
        expressions.bind_element(step.source, near_held);
        expressions.bind_element(step.tile, far_held);
        formula const near = data.value_of(step.source);
        formula const far = data.value_of(step.tile);
        formula const keeps_near = data.lane() / step.lane_bit % 2 < 1;
        formula const received = select(keeps_near, far, near).apply(ex::from_lane{}, data.number(step.lane_bit));
        near_held = expressions.compute(select(keeps_near, near, received));
        far_held = expressions.compute(select(keeps_near, received, far));
    }
    state_of(step.tile).elements[index_in(step.tile, {})] = near_held;
    state_of(step.tile).elements[index_in(step.tile, step.gained)] = far_held;
}

KERNELMILL_INLINE value emitter::fold_element(op::fold const& step, int index) {
    layout_digits const& digits = data.at<coord::tile>(step.tile).layout.values;
    layout_digits const& theirs = data.at<coord::tile>(step.source).layout.values;
    int const place = position_along(digits, step.dimension, index);
    auto const index_along = [&](layout_digits const& within, int moved) {
        return index_at(within, [&](int axis) {
            return position_along(digits, axis, index) + (axis == step.dimension ? moved : 0);
        });
    };
    if (step.block != 0 && place % step.block != 0) {
        return element_of(step.tile, index_along(digits, -(place % step.block)));
    }
    layout_digits folded;
    for (layout_digit const digit : theirs) {
        folded.push_back({steps_combined(digit, step), digit.axis, digit.stride});
    }
    // The two tiles' leaves only stand for the values that are bound to them.
    formula const so_far = data.value_of(step.tile);
    value result;
    for (int along = 0; along < count_of(folded); ++along) {
        value const next = element_of(step.source, index_along(theirs, position_along(folded, step.dimension, along)));
        machine_.start_operation(op::fold::name);
        expressions.bind_element(step.tile, result);
        expressions.bind_element(step.source, next);
        result = along == 0 ? next : expressions.compute(combined(step.combine, so_far, data.value_of(step.source)));
    }
    for (int bits = step.lane_bits; bits != 0; bits &= bits - 1) {
        expressions.bind_element(step.tile, result);
        result = expressions.compute(
            combined(step.combine, so_far, so_far.apply(ex::from_lane{}, data.number(bits & -bits))));
    }
    return result;
}

KERNELMILL_INLINE void emitter::assign_whole(op_id assignment) {
    coordinate_id const tile = data.get_if<op::assign>(assignment)->tile;
    coord::tile const shape = data.at<coord::tile>(tile);
    bool const is_uniform = shape.dimensions == 0 && is_integer(shape.type);
    for (int const index : chosen_values(tile)) {
        value const computed = compute_element(assignment, index);
        if (!state_of(tile).elements[index]) {
            allocate_group(tile, {index, 1, std::max(1, shape.accumulator_group)},
                           is_uniform ? machine_.allocate_uniform(shape.type) : value{});
        }
        machine_.move(state_of(tile).elements[index], computed);
    }
}

/// All that the stores at one value need is read before any of them writes, as one may overwrite another's input.
KERNELMILL_INLINE void emitter::store_together(op_list const& stores) {
    if (auto const* store = data.get_if<op::store>(stores.front()); store != nullptr && store->through) {
        store_through_ring(*store);
        return;
    }
    std::vector<move_view> moves(stores.size());
    std::ranges::transform(stores, moves.begin(), [&](op_id store) { return view_move(data.operations[store]); });
    auto const piece_at = [&](move_view const& move, int first_value) {
        std::vector<piece> const& pieces = data.plans[move.plan].pieces;
        auto const found = std::ranges::lower_bound(pieces, first_value, {}, &piece::first_value);
        return found != pieces.end() && found->first_value == first_value ? &*found : nullptr;
    };
    std::vector<value> ready(stores.size());
    for (int const first_value : chosen_values(moves.front().tile)) {
        for (std::size_t store = 0; store < moves.size(); ++store) {
            if (piece const* part = piece_at(moves[store], first_value)) {
                ready[store] = data.plans[moves[store].plan].uniform
                                   ? element_of(moves[store].tile, first_value)
                                   : gather_piece(moves[store].tile, *part, grain_of(data, moves[store].memory).bits);
                for (pick const axis : moves[store].picks) {
                    element_at(axis.places, moves[store].tile, first_value);
                }
            }
        }
        for (std::size_t store = 0; store < moves.size(); ++store) {
            if (piece const* part = piece_at(moves[store], first_value)) {
                store_piece(ready[store], moves[store], *part);
            }
        }
    }
}

KERNELMILL_INLINE void emitter::emit_together(op_list const& steps) {
    std::vector<coordinate_id> on_demand;
    op_list stores;
    expressions.forget_elements();
    for (op_id const which : steps) {
        operation const& held = data.operations[which];
        auto const tile =
            visit_kinds<coordinate_id>(op::element_wise{}, held, [](auto const& step) { return step.tile; });
        auto const* assignment = data.get_if<op::assign>(which);
        if (assignment != nullptr) {
            state_of(tile).inputs = data.tiles_in(assignment->value);
        }
        if (is_among(kind_set<op::store, op::lds_store>{}, held)) {
            stores.push_back(which);
        } else if (which != steps.back()) {
            state_of(tile).producer = which;
            on_demand.push_back(tile);
        } else if (assignment != nullptr) {
            assign_whole(which);
        } else if (is_among(op::tile_moves{}, held)) {
            for (piece const& part : data.plans[view_move(held).plan].pieces) {
                if (is_chosen(tile, part.first_value)) {
                    load_piece(view_move(held), part);
                }
            }
        } else {
            for (int index = 0; index < std::ssize(state_of(tile).elements); ++index) {
                if (!state_of(tile).elements[index]) {
                    produce(which, tile, index);
                }
            }
        }
    }
    if (!stores.empty()) {
        store_together(stores);
    }
    for (coordinate_id const tile : on_demand) {
        release(tile);
    }
}

KERNELMILL_INLINE void emitter::hand_over(op::hand_over const& step) {
    std::vector<int> const groups = state_of(step.source).groups;
    for (int first = 0; first < std::ssize(groups); ++first) {
        if (groups[first] == 0) {
            continue;
        }
        value const from = registers_of(step.source, first, groups[first]).as(value_type::u32);
        value const to = allocate_group(step.tile, {first, 1, groups[first]}).as(value_type::u32);
        for (int at = 0; at < from.bytes; at += 4) {
            machine_.move(to.part(at, 4), from.part(at, 4));
        }
    }
    // Those that were loaded only once.
    for (int index = 0; index < std::ssize(groups); ++index) {
        if (!state_of(step.tile).elements[index]) {
            std::vector<value> const& theirs = state_of(step.source).elements;
            state_of(step.tile).elements[index] =
                state_of(step.tile).elements[std::ranges::find(theirs, theirs[index]) - theirs.begin()];
        }
    }
}

KERNELMILL_INLINE void emitter::release(coordinate_id tile) { tiles_[tile] = {}; }

KERNELMILL_INLINE void emitter::barrier(bool global) {
    machine_.start_operation(op::barrier::name);
    // Only a tile program has matrix operands that barriers guard on a target with arrival barriers.
    bool const for_multiplies = data.source->program && !data.source->program->outline.products.empty();
    machine_.barrier({data.work_items(), global, for_multiplies});
}

KERNELMILL_INLINE void emitter::open_window(op::open_window const& step) {
    bool const near = data.at<coord::tensor>(data.at<coord::window>(step.window).tensor).lies.near;
    windows_[step.window] = machine_.open_window(expressions.compute(data.plans[step.plan].base), near);
}

KERNELMILL_INLINE void emitter::advance_window(op::advance_window const& step) {
    machine_.advance_window(windows_[step.window], expressions.compute(data.plans[step.plan].base, true));
}

KERNELMILL_INLINE void emitter::begin_loop(op::for_loop const& loop) {
    value const first = expressions.compute(loop.first);
    value const counter = machine_.begin_loop(first, expressions.compute(loop.end), loop.step);
    expressions.open_block();
    expressions.bind_counter(loop.counter, counter);
    if (loop.continued) {
        machine_.allow_head_start();
    }
}

KERNELMILL_INLINE void emitter::end_loop() {
    machine_.start_operation(op::for_loop::name);
    machine_.end_loop();
    expressions.close_block();
}

KERNELMILL_INLINE kernel_frame emitter::frame() const {
    return {"km_" + identifier_for(data.source->name), data.waves * data.gpu->wave_size, data.lds_bytes,
            arguments.arguments};
}

} // namespace kernelmill::detail
