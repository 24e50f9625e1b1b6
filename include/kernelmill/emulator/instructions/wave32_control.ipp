// What gfx11 and gfx12 add to the steering of a wave: more waits, split barriers, short writes of MODE, and hints.
#include <kernelmill/emulator/instructions/families.hpp>
#include <kernelmill/emulator/machine/wave.hpp>

namespace kernelmill::emulator::detail {

/// s_wait_loadcnt and its like. With "_dscnt" after the name, that count is the low byte and the other the high one.
inline bool bind_split_wait(binding const& bound) {
    std::string_view name = bound.after("s_wait_").value_or("");
    bool const with_lds = strip_suffix(name, "_dscnt");
    int const counts = bound.decoded.immediate;
    if (split_counter const* const counter = row_named(split_counters, name)) {
        bound.made.perform = [=](wave& one) {
            one.wait(counter->stream, (with_lds ? counts >> 8 : counts) & 63);
            if (with_lds) {
                one.wait(queue::lds, counts & 63);
            }
        };
    } else if (name == "idle") {
        bound.made.alu_counts = 0;
        bound.made.perform = [](wave& one) { one.wait_for_all(); };
    } else if (name == "alu") {
        bound.made.alu_counts = bound.decoded.immediate;
        bound.made.perform = [](wave&) {};
    } else {
        return false;
    }
    return true;
}

/// gfx11's s_waitcnt_vscnt and its like, whose count is the immediate if the register is null.
inline bool bind_single_wait(binding const& bound) {
    auto const name = bound.after("s_waitcnt_");
    if (!name) {
        return false;
    }
    if (bound.decoded.operands.at(0).text != "null") {
        raise_unknown("a wait whose count is in a register");
    }
    auto const left = [&](std::string_view counter) { return name == counter ? bound.decoded.immediate & 63 : 63; };
    bound.made.perform = [loads = left("vmcnt"), shared = left("lgkmcnt"), stores = left("vscnt")](wave& one) {
        one.wait(loads, shared);
        one.wait(queue::stores, stores);
    };
    return true;
}

/// Barrier -1 is the workgroup's. The cluster's, -3, does nothing outside a cluster.
inline bool bind_split_barrier(binding const& bound) {
    bool const signals = bound.decoded.mnemonic == "s_barrier_signal";
    if (!signals && bound.decoded.mnemonic != "s_barrier_wait") {
        return false;
    }
    auto const barrier = static_cast<std::int16_t>(bound.resolve(0).constant);
    if (barrier == -3 && bound.machine.family == generation::cdna5) {
        bound.made.perform = [](wave&) {};
    } else if (barrier == -1) {
        bound.made.perform = signals ? &wave::signal_barrier : &wave::await_barrier;
    } else {
        raise_unknown("barriers other than the workgroup's");
    }
    return true;
}

inline bool bind_mode_field(binding const& bound) {
    std::string_view const name = bound.decoded.mnemonic;
    std::uint32_t const value = bound.decoded.immediate;
    // The immediate of s_set_vgpr_msb has the destination's bits last, and MODE has them first.
    auto const [mask, bits] = name == "s_round_mode"     ? std::pair(0xfU, value)
                              : name == "s_denorm_mode"  ? std::pair(0xf0U, value << 4U)
                              : name == "s_set_vgpr_msb" ? std::pair(float_mode::upper_register_bits,
                                                                     (value << 2U | (value >> 6U & 3U)) << 12U)
                                                         : std::pair(0U, 0U);
    if (mask != 0) {
        bound.write(bound.read(operand{reg::mode, 1}, role::kept));
        bound.made.compute = [mask = mask, bits = bits](register_file& file) {
            file.scalars[reg::mode] = (file.scalars[reg::mode] & ~mask) | (bits & mask);
        };
    }
    return mask != 0;
}

/// It moves nothing and no counter counts it, but it faults on an address that is no address at all.
inline bool bind_prefetch(binding const& bound) {
    if (!bound.after("global_prefetch_") && !bound.after("flat_prefetch_")) {
        return false;
    }
    for (std::size_t position = 0; position < bound.decoded.operands.size(); ++position) {
        bound.read(position, role::steering);
    }
    bound.made.runs_on = unit::vector_memory;
    bound.made.perform = [](wave&) {};
    return true;
}

/// These change only the timing, or wait for what the emulator does not have.
inline bool is_wave32_hint(decoded_instruction const& decoded) {
    constexpr std::string_view starts[] = {
        "s_clause",           "s_delay_alu",   "s_version",        "s_setprio",     "s_prefetch_",
        "s_buffer_prefetch_", "s_wait_expcnt", "s_wait_samplecnt", "s_wait_bvhcnt", "s_set_inst_prefetch_distance"};
    constexpr std::uint16_t release_vector_registers = 3;
    return std::ranges::any_of(starts, [&](std::string_view start) { return decoded.mnemonic.starts_with(start); }) ||
           (decoded.mnemonic == "s_sendmsg" && decoded.immediate == release_vector_registers);
}

KERNELMILL_INLINE bool bind_wave32_control(binding const& bound) {
    if (bound.machine.lanes() != 32) {
        return false;
    }
    if (bound.decoded.mnemonic == "s_code_end") {
        raise_fault({finding_kind::out_of_bounds, "the wave has run past the end of its code"});
    }
    if (bound.decoded.mnemonic == "s_waitcnt" && bound.machine.has_split_counters()) {
        raise_unknown("s_waitcnt on gfx12, which has a wait for each counter");
    }
    if (is_wave32_hint(bound.decoded)) {
        bound.made.perform = [](wave&) {};
        return true;
    }
    return bind_single_wait(bound) || bind_split_wait(bound) || bind_split_barrier(bound) || bind_mode_field(bound) ||
           bind_prefetch(bound);
}

} // namespace kernelmill::emulator::detail
