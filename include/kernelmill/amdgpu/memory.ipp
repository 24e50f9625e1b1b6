#include <kernelmill/amdgpu/memory.hpp>
#include <kernelmill/target/target.hpp>

#include <bit>

namespace kernelmill::detail::amdgpu {

KERNELMILL_INLINE operand emit_window(builder& out, element const& address, bool near) {
    operand const window = out.fresh(storage::scalar, near ? 4 : 2, true);
    out.copy(window.part(0), address.low);
    out.copy(window.part(1), address.high);
    if (near) {
        // ISA guide, "Buffer Resource". An address has 48 bits, which leaves the stride 0: a raw buffer, whose
        // num_records counts bytes. A data format of 0 would mean that there is no buffer.
        constexpr std::uint32_t data_format_32 = 4U << 15U;
        out.copy(window.part(2), constant(masked_offset));
        out.copy(window.part(3), constant(data_format_32));
    }
    return window;
}

KERNELMILL_INLINE void emit_advance(builder& out, operand window, element const& bytes) {
    out.scalar_into(window.part(0), op::s_add_u32, window.part(0), bytes.low);
    out.scalar_into(window.part(1), op::s_addc_u32, window.part(1), bytes.high);
}

inline bool is_near(placed_access const& access) { return access.window.count == 4; }
inline bool is_guarded(placed_access const& access) { return access.guard && access.guard != all_lanes; }

/// The place of an access's instruction in a row of the table.
inline std::size_t size_column(placed_access const& access) {
    auto const bytes = static_cast<unsigned>(access.bytes);
    ensure(std::has_single_bit(bytes) && bytes >= 2 && bytes <= 16, "no instruction accesses {} bytes", bytes);
    return bytes == 2 ? (access.upper_half ? 4 : 3) : std::countr_zero(bytes) - 2;
}

inline operand lane_address(builder& out, placed_access const& access) {
    if (access.window && !is_near(access)) {
        return emit_wide_vector_add(out, access.offset,
                                    {value_type::u64, access.window.part(0), access.window.part(1)});
    }
    return out.in_vector(access.offset.low);
}

/// Everywhere else all lanes are on, as a workgroup is made of whole waves.
inline void append_access(builder& out, opcode const& op, operand result, std::array<operand, 3> sources,
                          placed_access const& access) {
    if (is_guarded(access)) {
        out.append(op::s_mov_b64, exec, {access.guard});
    }
    instruction& added = out.append(op, result, sources);
    added.immediate = access.constant_offset;
    added.object = access.region.object;
    added.slot = static_cast<std::int16_t>(access.region.slot);
    added.partial = result && is_guarded(access);
    if (is_guarded(access)) {
        out.append(op::s_mov_b64, exec, {all_lanes});
    }
}

KERNELMILL_INLINE void emit_load(builder& out, operand to, placed_access const& from) {
    operand const address = lane_address(out, from);
    for (int word = 0; word < to.count && is_guarded(from); ++word) {
        out.copy(to.part(word), constant(0));
    }
    auto const& row = !from.window ? op::ds_read : is_near(from) ? op::buffer_load : op::global_load;
    append_access(out, row.at(size_column(from)), to, {address, is_near(from) ? from.window : operand{}}, from);
}

KERNELMILL_INLINE void emit_store(builder& out, operand from, placed_access const& to) {
    operand const address = lane_address(out, to);
    if (is_near(to)) {
        append_access(out, op::buffer_store.at(size_column(to)), {}, {from, address, to.window}, to);
    } else {
        append_access(out, (to.window ? op::global_store : op::ds_write).at(size_column(to)), {}, {address, from}, to);
    }
}

KERNELMILL_INLINE void merge_argument_loads(machine_code& code, int argument_bytes) {
    for (block& each : code.blocks) {
        std::unordered_map<std::uint32_t, instruction*> first_loads;
        for (instruction& next : each.instructions) {
            if (next.op->runs_on != unit::scalar_memory) {
                continue;
            }
            std::uint32_t const group = code.group_of[next.result.index];
            std::uint32_t const start = next.sources[1].index / argument_chunk_bytes * argument_chunk_bytes;
            auto const [first, is_first] = first_loads.emplace(group, &next);
            if (!is_first && static_cast<int>(start) + argument_chunk_bytes <= argument_bytes) {
                first->second->op = &op::s_load.back();
                first->second->result = code.groups[group].cells;
                first->second->sources[1] = constant(start);
                next.op = nullptr;
            }
        }
        std::erase_if(each.instructions, [](instruction const& next) { return next.op == nullptr; });
    }
}

} // namespace kernelmill::detail::amdgpu
