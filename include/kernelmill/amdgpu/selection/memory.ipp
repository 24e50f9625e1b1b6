#include <kernelmill/amdgpu/selection/integers.hpp>
#include <kernelmill/amdgpu/selection/memory.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>
#include <bit>

namespace kernelmill::detail::amdgpu {

KERNELMILL_INLINE operand emit_window(builder& out, element const& address, bool near) {
    operand const window = out.fresh(storage::scalar, near ? 4 : 2, true);
    out.copy(window.part(0), address.low);
    out.copy(window.part(1), address.high);
    if (near) {
        // ISA guide, "Buffer Resource". The top bits of an address are 0, which leaves the stride 0: a raw buffer,
        // whose num_records counts bytes.
        out.copy(window.part(2), constant(out.isa().buffer_words[0]));
        out.copy(window.part(3), constant(out.isa().buffer_words[1]));
    }
    return window;
}

KERNELMILL_INLINE void emit_advance(builder& out, operand window, element const& bytes) {
    operand const high = out.in_scalar(bytes.high);
    out.scalar_into(window.part(0), op::s_add_u32, window.part(0), out.in_scalar(bytes.low));
    out.scalar_into(window.part(1), op::s_addc_u32, window.part(1), high);
}

inline bool is_guarded(placed_access const& access) { return access.guard && access.guard != all_lanes; }

/// The place of an access's instruction in a row of the table.
inline std::size_t size_column(placed_access const& access) {
    auto const bytes = static_cast<unsigned>(access.bytes);
    ensure((std::has_single_bit(bytes) && bytes <= 16) || bytes == 12, "no instruction accesses {} bytes", bytes);
    return bytes == 12  ? 3
           : bytes >= 4 ? std::countr_zero(bytes) - 2
                        : (bytes == 2 ? 4 : 5) + (access.byte == 2 ? 2 : 0);
}

inline operand lane_address(builder& out, placed_access const& access) {
    if (access.window && !is_near(access)) {
        return emit_wide_vector_add(out, access.offset, from_pair(value_type::u64, access.window));
    }
    return out.in_vector(access.offset.low);
}

inline instruction& describe_access(instruction& added, placed_access const& access) {
    added.copies = access.region.copies;
    added.object = access.region.object;
    added.slot = static_cast<std::int16_t>(access.region.slot);
    added.cache = access.window ? access.cache : cache_policy::usual;
    return added;
}

/// Outside divergent code all lanes are on, as a workgroup is made of whole waves.
inline void append_access(builder& out, opcode const& op, operand result, std::array<operand, 3> sources,
                          placed_access const& access) {
    operand live_lanes = all_lanes;
    if (is_guarded(access) && out.setting().divergence != 0) {
        live_lanes = out.scalar_into(out.fresh_mask(), op::mask_saveexec, access.guard);
    } else if (is_guarded(access)) {
        out.append(op::mask_move, exec, {access.guard});
    }
    instruction& added = describe_access(out.append(op, result, sources), access);
    added.immediate = access.constant_offset;
    added.partial = added.partial || (result && is_guarded(access));
    if (is_guarded(access)) {
        out.append(op::mask_move, exec, {live_lanes});
    }
}

KERNELMILL_INLINE void emit_load(builder& out, operand to, placed_access const& from) {
    if (!out.is_aligned(to)) {
        operand const aligned = out.fresh(to.in, to.count);
        emit_load(out, aligned, from);
        for (int word = 0; word < to.count; ++word) {
            out.copy(to.part(word), aligned.part(word));
        }
        return;
    }
    operand address = lane_address(out, from);
    // Zeros would overwrite it first, and a load that is replayed after a page fault reads it again.
    if (address.overlaps(to)) {
        address = out.frozen(address);
    }
    for (int word = 0; word < to.count && is_guarded(from); ++word) {
        out.copy(to.part(word), constant(0));
    }
    auto const& row = !from.window ? op::ds_read : is_near(from) ? op::buffer_load : op::global_load;
    append_access(out,
                  from.transposed_bits != 0 ? op::ds_read_transposed.at(std::min(from.transposed_bits / 2 - 2, 3))
                                            : row.at(size_column(from)),
                  to, {address, is_near(from) ? from.window : operand{}}, from);
}

KERNELMILL_INLINE void emit_store(builder& out, operand from, placed_access const& to) {
    if (to.byte % 2 != 0) {
        from = word::shift_right(out, from, constant(8 * to.byte));
    }
    operand const address = lane_address(out, to);
    if (is_near(to)) {
        append_access(out, op::buffer_store.at(size_column(to)), {}, {from, address, to.window}, to);
    } else {
        append_access(out, (to.window ? op::global_store : op::ds_write).at(size_column(to)), {}, {address, from}, to);
    }
}

KERNELMILL_INLINE void emit_atomic(builder& out, update how, value_type type, operand with, placed_access to) {
    std::size_t const by_type = is_float(type) ? 4 : (bits_of(type) == 64 ? 2 : 0) + (is_signed(type) ? 1 : 0);
    // Before gfx12 every atomic has the device's scope, and the bits of a coherent store would make it return a value.
    to.cache = out.isa().is_gfx12() ? cache_policy::coherent : cache_policy::usual;
    append_access(out, op::global_atomic.at(3 * by_type + static_cast<std::size_t>(how) - 1), {},
                  {lane_address(out, to), with}, to);
}

KERNELMILL_INLINE void emit_direct_load(builder& out, placed_access const& from, memory_region to,
                                        std::array<operand, 2> lds_address) {
    operand const address = lane_address(out, from);
    out.scalar_into(m0, op::s_add_to_m0, out.in_scalar(lds_address[0]), lds_address[1]);
    describe_access(out.append(op::buffer_load_to_lds.at(from.bytes / 16), {}, {address, from.window}),
                    {.region = to, .window = from.window, .cache = from.cache});
}

KERNELMILL_INLINE void emit_tensor_load(builder& out, std::span<operand const> descriptor, memory_region to) {
    operand const first = out.join(storage::scalar, descriptor.first(4));
    describe_access(out.append(op::tensor_load_to_lds, {}, {first, out.join(storage::scalar, descriptor.subspan(4))}),
                    {to});
}

/// The first two words of a descriptor are its address, as its stride is 0.
inline operand uniform_address(builder& out, placed_access const& access) {
    element const offset{value_type::u64, out.in_scalar(access.offset.low),
                         is_near(access) ? constant(0) : out.in_scalar(access.offset.high)};
    return as_pair(out, emit_integer_add(out, from_pair(value_type::u64, access.window), offset));
}

KERNELMILL_INLINE void emit_scalar_load(builder& out, operand to, placed_access const& from) {
    if (!is_near(from)) {
        operand const address = uniform_address(out, from);
        describe_access(out.append(op::s_load.at(size_column(from)), to, {address, constant(from.constant_offset)}),
                        from);
        return;
    }
    operand const offset = out.join(storage::scalar, std::array{from.offset.low});
    describe_access(out.append(op::s_buffer_load.at(size_column(from)), to, {from.window, offset}), from).immediate =
        from.constant_offset;
}

/// The ISA guides allow a scalar store no SGPR as its offset, so it never goes through the descriptor.
KERNELMILL_INLINE void emit_scalar_store(builder& out, element const& from, placed_access const& to) {
    operand const data =
        out.join(storage::scalar, std::span<operand const>{std::array{from.low, from.high}}.first(to.bytes / 4));
    operand const address = uniform_address(out, to);
    describe_access(out.append(op::s_store.at(size_column(to)), {}, {data, address, constant(to.constant_offset)}), to);
}

KERNELMILL_INLINE void write_back_scalar_stores(machine_code& code) {
    lean_vector<std::uint32_t> in_vector_cache;
    bool has_scalar_store = false;
    for (block const& each : code.blocks) {
        for (instruction const& next : each.instructions) {
            has_scalar_store = has_scalar_store || next.op->is_scalar_store();
            if (next.op->runs_on == unit::vector_memory) {
                in_vector_cache.push_back(next.object);
            }
        }
    }
    opcode const& invalidate = op::buffer_inv.is_in(*code.isa) ? op::buffer_inv : op::buffer_wbinvl1_vol;
    for (std::size_t at = 0; at < code.blocks.size() && has_scalar_store; ++at) {
        lean_vector<instruction> result;
        for (instruction const& next : code.blocks[at].instructions) {
            instruction const write_back{.op = &op::s_dcache_wb, .operation = next.operation};
            instruction const wait = wait_for_every(access_kind::scalar, *code.isa, next.operation);
            if (next.op == &op::s_endpgm) {
                result.insert(result.end(), {write_back, wait});
            }
            result.push_back(next);
            if (next.op->is_scalar_store() && ranges::count(in_vector_cache, next.object) != 0) {
                result.insert(result.end(), {write_back, wait, {.op = &invalidate, .operation = next.operation}});
            }
        }
        code.blocks[at].instructions = std::move(result);
    }
}

} // namespace kernelmill::detail::amdgpu
