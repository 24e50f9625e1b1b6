// Vector ALU instructions that move values between lanes, or between whole registers.
#include <kernelmill/emulator/instructions/families.hpp>

namespace kernelmill::emulator::detail {

inline std::uint32_t lane_value(register_file const& file, operand const& source, std::uint64_t lane) {
    return static_cast<std::uint32_t>(file.value(source, static_cast<int>(lane % std::bit_width(file.present))));
}

/// All three ignore EXEC, but for the choice of the first lane.
inline void bind_lane_access(binding const& bound, std::string_view name) {
    operand const result = bound.write(0);
    operand const source = bound.read(1);
    bound.made.special = trait::lane_access;
    if (name == "readfirstlane_b32") {
        bound.made.compute = [=](register_file& file) {
            file.set(result, lane_value(file, source, std::countr_zero(file.exec())));
        };
    } else if (operand const lane = bound.read(2, role::lane_select); name == "readlane_b32") {
        bound.made.compute = [=](register_file& file) { file.set(result, lane_value(file, source, file.value(lane))); };
    } else {
        bound.read(result, role::kept);
        bound.made.compute = [=](register_file& file) {
            file.row(result.first)[file.value(lane) % std::bit_width(file.present)] = lane_value(file, source, 0);
        };
    }
}

/// Lane l of the second operand trades with lane l + `distance` of the first, for each l in `lanes`.
inline void bind_swap(binding const& bound, int distance, lane_mask lanes) {
    operand const first = bound.write(bound.read(0));
    operand const second = bound.write(bound.read(1));
    bound.made.compute = [=](register_file& file) {
        if (distance != 0 && file.exec() != file.present && file.exec() != 0) {
            raise_fault({finding_kind::disputed, "no source says what this does when some lanes are inactive"});
        }
        for_each_lane(lanes & file.exec(), [&](int lane) {
            std::swap(file.row(second.first)[lane], file.row(first.first)[lane + distance]);
        });
    };
    bound.made.special = distance != 0 ? trait::lane_swap : trait::plain;
}

/// The two halves may be those of one register.
inline void bind_swap_of_halves(binding const& bound) {
    std::array<int, 2> rows{};
    std::array<unsigned, 2> shifts{};
    for (std::size_t which = 0; which < 2; ++which) {
        operand const named = bound.resolve(which);
        register_half const half = bound.decoded.operands[which].half;
        rows[which] = bound.write(bound.read(named, role::source, half), half).first;
        shifts[which] = half == register_half::high ? 16 : 0;
    }
    bound.made.compute = [=](register_file& file) {
        for_each_lane(file.exec(), [&](int lane) {
            std::uint32_t& first = file.row(rows[0])[lane];
            std::uint32_t& second = file.row(rows[1])[lane];
            std::uint32_t const difference = (first >> shifts[0] ^ second >> shifts[1]) & 0xffffU;
            first ^= difference << shifts[0];
            second ^= difference << shifts[1];
        });
    };
}

/// v_permlane16, v_permlanex16 and their "_var" forms: each lane picks one of its own row of 16, or of the other.
/// op_sel says whether inactive lanes are read, and if not whether they give zero or stop the write.
inline void bind_row_permute(binding const& bound, int other_row, bool by_lane) {
    operand const source = bound.read(1);
    operand const first = bound.read(2);
    operand const second = by_lane ? operand{} : bound.read(3);
    operand const result = bound.write(bound.read(0, role::kept));
    bound.made.compute = [=, inactive = bound.decoded.list("op_sel")](register_file& file) {
        lane_row moved = file.row(result.first);
        for_each_lane(file.exec(), [&](int lane) {
            std::uint32_t const pick = by_lane ? lane_value(file, first, lane)
                                               : lane_value(file, lane % 16 < 8 ? first : second, 0) >> (lane % 8 * 4);
            int const from = ((lane & 16) ^ other_row) + static_cast<int>(pick % 16);
            if (has_lane(file.exec(), from) || (inactive & 1U) != 0) {
                moved[lane] = lane_value(file, source, from);
            } else if ((inactive & 2U) != 0) {
                moved[lane] = 0;
            }
        });
        file.row(result.first) = moved;
    };
}

/// op_sel picks a register of each source, one for each register of the result.
inline void bind_packed_move(binding const& bound) {
    std::array<operand, 2> sources;
    for (unsigned half = 0; half < 2; ++half) {
        operand const pair = bound.resolve(1 + half);
        int const chosen = static_cast<int>(bound.decoded.list("op_sel") >> half & 1U);
        sources[half] = bound.read(pair.is_constant() ? operand{.constant = pair.constant >> (32 * chosen)}
                                                      : operand{pair.first + chosen, 1});
    }
    bound.made.compute = [sources, result = bound.write(0)](register_file& file) {
        for_each_lane(file.exec(), [&](int lane) {
            std::uint32_t const high = lane_value(file, sources[1], lane);
            file.row(result.first)[lane] = lane_value(file, sources[0], lane);
            file.row(result.first + 1)[lane] = high;
        });
    };
}

KERNELMILL_INLINE bool bind_cross_lane(binding const& bound) {
    std::string_view const name = bound.after("v_").value_or("");
    if (name == "readfirstlane_b32" || name == "readlane_b32" || name == "writelane_b32") {
        bind_lane_access(bound, name);
    } else if (name == "swap_b32") {
        bind_swap(bound, 0, all_lanes);
    } else if (name == "swap_b16") {
        bind_swap_of_halves(bound);
    } else if (name == "permlane16_swap_b32") {
        bind_swap(bound, 16, 0x0000ffff0000ffffU);
    } else if (name == "permlane32_swap_b32") {
        bind_swap(bound, 32, 0xffffffffU);
    } else if (name.starts_with("permlane16_") || name.starts_with("permlanex16_")) {
        bind_row_permute(bound, name.starts_with("permlanex") ? 16 : 0, name.ends_with("_var_b32"));
    } else if (name == "pk_mov_b32") {
        bind_packed_move(bound);
    } else if (name == "nop") {
        bound.made.compute = [](register_file&) {};
    } else {
        return false;
    }
    bound.made.runs_on = unit::vector;
    return true;
}

} // namespace kernelmill::emulator::detail
