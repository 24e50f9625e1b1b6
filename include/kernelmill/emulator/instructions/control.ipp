// Instructions that steer a wave: branches, calls, waits, barriers and its MODE register.
#include <kernelmill/emulator/instructions/families.hpp>
#include <kernelmill/emulator/machine/wave.hpp>

#include <fmt/format.h>

namespace kernelmill::emulator::detail {

inline std::uint64_t branch_target(binding const& bound) {
    return bound.made.address + 4 + 4 * sign_extended(bound.decoded.immediate, 16);
}

inline bool bind_branch(binding const& bound) {
    struct branch {
        std::string_view name;
        operand tested;
        bool if_zero;
    };
    branch const branches[] = {
        {"s_branch", {}, true},
        {"s_cbranch_scc0", {reg::scc, 1}, true},
        {"s_cbranch_scc1", {reg::scc, 1}, false},
        {"s_cbranch_vccz", bound.lane_bits(reg::vcc), true},
        {"s_cbranch_vccnz", bound.lane_bits(reg::vcc), false},
        {"s_cbranch_execz", bound.lane_bits(reg::exec), true},
        {"s_cbranch_execnz", bound.lane_bits(reg::exec), false},
    };
    branch const* const row = row_named(branches, bound.decoded.mnemonic);
    if (row == nullptr) {
        return false;
    }
    bound.made.perform = [tested = bound.read(row->tested, role::steering), if_zero = row->if_zero,
                          target = branch_target(bound)](wave& one) {
        if ((one.registers.value(tested) == 0) == if_zero) {
            one.jump(target);
        }
    };
    return true;
}

inline bool bind_call(binding const& bound) {
    std::string_view const name = bound.decoded.mnemonic;
    bool const saves = name == "s_getpc_b64" || name == "s_swappc_b64" || name == "s_call_b64";
    bool const indirect = name == "s_setpc_b64" || name == "s_swappc_b64";
    if (!saves && !indirect) {
        return false;
    }
    operand const source = indirect ? bound.read(saves ? 1 : 0, role::steering) : operand{};
    operand const saved = saves ? bound.write(0) : operand{};
    std::uint64_t const following = bound.made.address + 4;
    std::uint64_t const direct_target = name == "s_call_b64" ? branch_target(bound) : following;
    bound.made.perform = [=](wave& one) {
        one.jump(indirect ? one.registers.value(source) - one.load_address() : direct_target);
        for (int word = 0; word < saved.count; ++word) {
            one.preset(saved.first + word, static_cast<std::uint32_t>((one.load_address() + following) >> (32 * word)));
        }
    };
    return true;
}

/// The immediate is {size - 1 : 5, offset : 5, register : 6}, and MODE is register 1.
inline void bind_hardware_register(binding const& bound, bool sets) {
    unsigned const immediate = bound.decoded.immediate;
    constexpr unsigned cluster_state = 28;
    if (!sets && (immediate & 63U) == cluster_state && bound.machine.family == generation::cdna5) {
        bound.made.compute = [result = bound.write(0)](register_file& file) { file.set(result, 0); };
        return;
    }
    if ((immediate & 63U) != 1) {
        raise_unknown("hardware registers other than MODE");
    }
    unsigned const shift = immediate >> 6U & 31U;
    auto const mask = static_cast<std::uint32_t>(low_bits(static_cast<int>(immediate >> 11U) + 1) << shift);
    bound.read(operand{reg::mode, 1});
    if (!sets) {
        bound.made.compute = [=, result = bound.write(0)](register_file& file) {
            file.set(result, (file.scalars[reg::mode] & mask) >> shift);
        };
        return;
    }
    bound.write(operand{reg::mode, 1});
    bound.made.compute = [=, source = bound.read(1)](register_file& file) {
        file.scalars[reg::mode] = (file.scalars[reg::mode] & ~mask) | (file.value(source) << shift & mask);
    };
}

/// s_set_gpr_idx_on, _off, _idx and _mode. M0[7:0] is the index, and M0[15:12] says which operands take it.
inline void bind_register_indexing(binding const& bound, std::string_view action) {
    bool const on = action == "on";
    bool const switches = on || action == "off";
    bool const sets_index = on || action == "idx";
    std::uint32_t const changed = (sets_index ? 0xffU : 0) | (on || action == "mode" ? 0xf000U : 0);
    std::uint32_t const operands = (bound.decoded.immediate >> (on ? 8U : 0U) & 15U) << 12U;
    operand const index = sets_index ? bound.read(0) : operand{};
    bound.write(bound.read(operand{reg::m0, 1}, role::kept));
    bound.write(bound.read(operand{reg::mode, 1}, role::kept));
    bound.made.compute = [=](register_file& file) {
        file.scalars[reg::m0] =
            (file.scalars[reg::m0] & ~changed) | (((file.value(index) & 0xffU) | operands) & changed);
        if (switches) {
            file.scalars[reg::mode] =
                (file.scalars[reg::mode] & ~float_mode::indexing_bit) | (on ? float_mode::indexing_bit : 0);
        }
    };
}

inline bool bind_wave_status(binding const& bound) {
    constexpr std::string_view hints[] = {"s_nop",        "s_sleep",        "s_wakeup",      "s_setprio",
                                          "s_icache_inv", "s_incperflevel", "s_decperflevel"};
    std::string_view const name = bound.decoded.mnemonic;
    unsigned const immediate = bound.decoded.immediate;
    instruction& made = bound.made;
    if (std::ranges::count(hints, name) != 0) {
        made.wait_states = name == "s_nop" ? static_cast<int>(immediate & 15U) + 1 : 1;
        made.perform = [](wave&) {};
    } else if (name == "s_waitcnt") {
        made.perform = [counts = wait_counts(immediate, bound.machine.family)](wave& one) {
            one.wait(counts.vmcnt, counts.lgkmcnt);
        };
    } else if (name == "s_barrier") {
        made.perform = [](wave& one) { one.state = wave::status::at_barrier; };
    } else if (name == "s_endpgm") {
        made.perform = [](wave& one) {
            one.require_written_back(0, ~std::uint64_t{0}, std::nullopt, "the wave ends");
            one.require_guesses_checked();
            one.wait_for_all();
            one.state = wave::status::ended;
        };
    } else if (name == "s_trap" || name == "s_sethalt") {
        made.perform = [](wave&) { raise_fault({finding_kind::trap, "the kernel stopped itself"}); };
    } else {
        return false;
    }
    return true;
}

KERNELMILL_INLINE bool bind_control(binding const& bound) {
    if (bound.after("s_setreg_") || bound.after("s_getreg_")) {
        bind_hardware_register(bound, bound.after("s_setreg_").has_value());
        return true;
    }
    if (auto const action = bound.after("s_set_gpr_idx_")) {
        bind_register_indexing(bound, *action);
        return true;
    }
    return bind_branch(bound) || bind_call(bound) || bind_wave_status(bound);
}

} // namespace kernelmill::emulator::detail
