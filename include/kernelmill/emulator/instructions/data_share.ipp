// DS: reads, writes and atomics in LDS, the transposing reads, and the permutes that only borrow its wiring.
#include <kernelmill/emulator/instructions/families.hpp>
#include <kernelmill/emulator/machine/memory_access.hpp>

#include <utility>

namespace kernelmill::emulator::detail {

/// One address and its data. ds_read2, ds_write2 and ds_wrxchg2 have two.
struct lds_part {
    std::uint32_t offset = 0;
    operand source;
    operand result;
};

/// Within each 16 lanes, element j of lane l is element n % P of lane n / P, where n = 16 j + l and a lane reads P
/// elements (CDNA4 ISA guide, "MFMA Transpose Load from LDS"; rocRoller's TransposeLoadsTest).
inline void transpose_lanes(std::array<transfer::lane_words, lane_count>& table, int bytes, int element_bits) {
    auto const before = std::exchange(table, {});
    int const elements = 8 * bytes / element_bits;
    auto const pair_at = [](transfer::lane_words const& words, int bit) {
        return words[bit / 32] | std::uint64_t{words[bit / 32 + 1]} << 32U;
    };
    for (int lane = 0; lane < lane_count; ++lane) {
        for (int element = 0; element < elements; ++element) {
            int const place = 16 * element + lane % 16;
            int const from = place % elements * element_bits;
            int const to = element * element_bits;
            std::uint64_t const bits =
                (pair_at(before[lane / 16 * 16 + place / elements], from) >> from % 32 & low_bits(element_bits))
                << to % 32;
            table[lane][to / 32] |= static_cast<std::uint32_t>(bits);
            table[lane][to / 32 + 1] |= static_cast<std::uint32_t>(bits >> 32U);
        }
    }
}

struct lds_plan {
    lds_access::kind use = lds_access::kind::read;
    data_format format;
    atomic_operation atomic;
    /// M0 for the addtid forms, which add four times the lane's number.
    operand address;
    std::vector<lds_part> parts;
    operand second_source;
    int transposed_bits = 0;

    void operator()(wave& one) const {
        lane_mask const lanes = one.registers.exec();
        lane_row const base = address.is_vector() ? one.registers.row(address.first) : lane_addresses(one);
        for (lds_part const& part : parts) {
            lane_row addresses;
            std::ranges::transform(base, addresses.begin(),
                                   [offset = part.offset](std::uint32_t first) { return first + offset; });
            transfer data = one.gather(part.source);
            if (use == lds_access::kind::write) {
                format.before_store(data);
                one.access_lds(use, addresses, lanes, format.bytes, &data).write(addresses, lanes, format.bytes, data);
            } else if (use == lds_access::kind::read) {
                one.access_lds(use, addresses, lanes, format.bytes).read(addresses, lanes, format.bytes, data);
                finish_read(addresses, lanes, data);
                format.keep_other_half(one, part.result, data);
            } else {
                update(one, addresses, lanes, data);
            }
            one.scatter(part.result, data, lanes);
        }
    }

    static lane_row lane_addresses(wave const& one) {
        lane_row addresses;
        for (int lane = 0; lane < lane_count; ++lane) {
            addresses[lane] =
                (one.registers.scalars[reg::m0] & (one.registers.present == all_lanes ? 0xffffU : 0xfffffU)) + 4 * lane;
        }
        return addresses;
    }

    void finish_read(lane_row const& addresses, lane_mask lanes, transfer& data) const {
        format.after_load(data);
        if (transposed_bits == 0 || lanes == 0) {
            return;
        }
        if (lanes != all_lanes) {
            raise_fault({finding_kind::disputed, "a transposing read is defined only when all lanes are active",
                         std::countr_one(lanes)});
        }
        for_each_lane(lanes, [&](int lane) { require_aligned(addresses[lane], format.bytes == 8 ? 8 : 16, lane); });
        transpose_lanes(data.values, format.bytes, transposed_bits);
        if (data.doubted) {
            transpose_lanes(data.doubts, format.bytes, transposed_bits);
        }
    }

    void update(wave& one, lane_row const& addresses, lane_mask lanes, transfer& data) const {
        transfer const second = one.gather(second_source);
        for_each_lane(lanes, [&](int lane) {
            require_aligned(addresses[lane], atomic.bytes, lane);
            std::copy_n(second.values[lane].begin(), second_source.count, &data.values[lane][second_source.count]);
            std::copy_n(second.doubts[lane].begin(), second_source.count, &data.doubts[lane][second_source.count]);
        });
        atomic.apply(one.access_lds(use, addresses, lanes, atomic.bytes), addresses, lanes, data);
    }
};

/// Operands come in this order: the result, the address, the sources.
inline void bind_lds_operands(binding const& bound, lds_plan& plan, bool returns, bool by_lane,
                              std::uint32_t pair_stride) {
    std::size_t position = returns ? 1 : 0;
    operand const result = returns ? bound.write(0) : operand{};
    plan.address = by_lane ? bound.read(operand{reg::m0, 1}, role::steering) : bound.read(position++, role::steering);
    auto const next_source = [&] {
        return position < bound.decoded.operands.size() ? bound.read(position++) : operand{};
    };
    auto const offset = [&](std::string_view name) { return static_cast<std::uint32_t>(bound.decoded.number(name)); };
    if (pair_stride == 0) {
        plan.parts.push_back({offset("offset"), next_source(), result});
        plan.second_source = next_source();
        return;
    }
    int const words = result.count / 2;
    plan.parts.push_back({offset("offset0") * pair_stride, next_source(), {result.first, words}});
    plan.parts.push_back({offset("offset1") * pair_stride, next_source(), {result.first + words, words}});
}

inline bool bind_lds_access(binding const& bound, std::string_view name) {
    std::string_view verb = name.substr(0, name.find('_'));
    std::string_view rest = name.substr(std::min(verb.size() + 1, name.size()));
    int const spacing = strip_suffix(verb, "2st64") ? 64 : strip_suffix(verb, "2") ? 1 : 0;
    bool const by_lane = strip_prefix(rest, "addtid_");
    lds_plan plan;
    if (std::size_t const cut = rest.find("_tr_"); cut != std::string_view::npos) {
        plan.transposed_bits = bound.split_types(rest).source.bits;
        rest = rest.substr(0, cut);
    }
    if (auto const format = data_format::named(rest); format && (verb == "read" || verb == "write")) {
        plan.use = verb == "read" ? lds_access::kind::read : lds_access::kind::write;
        plan.format = *format;
        plan.format.keeps_other_half = format->half && bound.machine.keeps_other_half();
    } else if (auto const atomic = atomic_operation::named(bound, std::string(verb) + "_" + std::string(rest))) {
        plan.use = lds_access::kind::atomic;
        plan.atomic = *atomic;
        plan.format.bytes = atomic->bytes;
    } else {
        return false;
    }
    bind_lds_operands(bound, plan, verb == "read" || rest.find("rtn_") != std::string_view::npos, by_lane,
                      spacing * plan.format.bytes);
    bound.made.perform = plan;
    return true;
}

/// The lane that `lane` reads (CDNA3 ISA guide, "DS_SWIZZLE_B32 Details").
inline int swizzled_lane(unsigned pattern, unsigned lane) {
    unsigned const mask = pattern & 31U;
    if (pattern >= 0xc000) {
        unsigned const rotation = pattern >> 5U & 31U;
        unsigned const rotated = (pattern & 0x400U) != 0 ? lane - rotation : lane + rotation;
        return static_cast<int>((lane & (32U | mask)) | (rotated & 31U & ~mask));
    }
    if (pattern >= 0x8000) {
        return static_cast<int>((lane & ~3U) | (pattern >> (lane % 4 * 2) & 3U));
    }
    return static_cast<int>((lane & 32U) | (((lane & mask) | (pattern >> 5U & 31U)) ^ (pattern >> 10U & 31U)));
}

/// An inactive lane gives zero, and so does a lane that nothing is sent to.
inline void bind_lane_permute(binding const& bound, std::string_view name) {
    bool const swizzles = name == "swizzle_b32";
    bool const sends = name == "permute_b32";
    unsigned const immediate = bound.decoded.immediate;
    if (swizzles && immediate >= 0xe000) {
        raise_unknown("the FFT mode of ds_swizzle_b32");
    }
    operand const address = bound.read(1);
    operand const source = swizzles ? address : bound.read(2);
    bound.made.compute = [=, lanes = bound.machine.lanes(), result = bound.write(0)](register_file& file) {
        lane_row moved{};
        for_each_lane(file.exec(), [&](int lane) {
            int const other = swizzles ? swizzled_lane(immediate, lane)
                                       : static_cast<int>((file.row(address.first)[lane] + immediate) / 4 % lanes);
            if (has_lane(file.exec(), other)) {
                moved[sends ? other : lane] = file.row(source.first)[sends ? lane : other];
            }
        });
        file.set(result.first, moved, file.exec());
    };
}

KERNELMILL_INLINE bool bind_data_share(binding const& bound) {
    auto const name = bound.after("ds_");
    if (!name || bound.decoded.has("gds")) {
        return false;
    }
    if (name == "swizzle_b32" || name == "permute_b32" || name == "bpermute_b32") {
        bind_lane_permute(bound, *name);
    } else if (name == "nop") {
        bound.made.perform = [](wave&) {};
    } else if (!bind_lds_access(bound, *name)) {
        return false;
    }
    bound.made.runs_on = unit::lds;
    bound.made.waits_in = queue::lds;
    return true;
}

} // namespace kernelmill::emulator::detail
