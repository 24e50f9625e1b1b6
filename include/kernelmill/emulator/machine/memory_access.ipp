// The tables of data formats and of atomic operations.
#include <kernelmill/emulator/instructions/real_functions.hpp>
#include <kernelmill/emulator/machine/memory_access.hpp>
#include <kernelmill/support/ieee.hpp>

KERNELMILL_BEGIN_IEEE
namespace kernelmill::emulator::detail {

KERNELMILL_INLINE std::optional<data_format> data_format::named(std::string_view name) {
    struct size {
        std::string_view name;
        int bytes;
    };
    constexpr size sizes[] = {{"byte", 1},   {"ubyte", 1}, {"sbyte", 1},   {"short", 2},    {"ushort", 2},
                              {"sshort", 2}, {"dword", 4}, {"dwordx2", 8}, {"dwordx3", 12}, {"dwordx4", 16},
                              {"b8", 1},     {"u8", 1},    {"i8", 1},      {"b16", 2},      {"u16", 2},
                              {"i16", 2},    {"b32", 4},   {"b64", 8},     {"b96", 12},     {"b128", 16}};
    bool const half_first = strip_prefix(name, "d16_");
    bool const upper_half = strip_prefix(name, "hi_") || strip_suffix(name, "_hi");
    bool const half = half_first || strip_suffix(name, "_d16");
    size const* const found = row_named(sizes, name);
    if (found == nullptr) {
        return std::nullopt;
    }
    return data_format{found->bytes, name == "sbyte" || name == "sshort" || name.starts_with('i'), half, upper_half};
}

KERNELMILL_INLINE void data_format::after_load(transfer& data) const {
    if (!is_signed && !upper_half) {
        return;
    }
    for (auto* const table : {&data.values, &data.doubts}) {
        for (transfer::lane_words& words : *table) {
            word const extended = is_signed ? sign_extended(words[0], 8 * bytes) : words[0];
            words[0] = static_cast<std::uint32_t>((half ? extended & 0xffffU : extended) << (upper_half ? 16U : 0U));
        }
    }
}

KERNELMILL_INLINE void data_format::keep_other_half(wave const& one, operand const& result, transfer& data) const {
    if (!keeps_other_half) {
        return;
    }
    transfer const before = one.gather(result);
    std::uint32_t const kept = upper_half ? 0xffffU : 0xffff0000U;
    for (int lane = 0; lane < lane_count; ++lane) {
        data.values[lane][0] |= before.values[lane][0] & kept;
        data.doubts[lane][0] |= before.doubts[lane][0] & kept;
    }
    data.doubted = data.doubted || before.doubted;
}

KERNELMILL_INLINE void data_format::before_store(transfer& data) const {
    for (int lane = 0; upper_half && lane < lane_count; ++lane) {
        data.values[lane][0] >>= 16U;
        data.doubts[lane][0] >>= 16U;
    }
}

inline double real_from_bits(word value, int bits) { return decode_real(real_type(bits), value); }
inline word bits_of_real(double value, int bits) { return encode_real(real_type(bits), value); }
inline integer as_signed(word value, int bits) { return static_cast<integer>(sign_extended(value, bits)); }

inline word add_pairs(word old, word data, float_format const& format) {
    auto const sum = [&](unsigned shift) {
        return encode_float(format, decode_float(format, old >> shift) + decode_float(format, data >> shift)) << shift;
    };
    return sum(0) | sum(16);
}

inline atomic_operation::function find_atomic_function(std::string_view name) {
    struct row {
        std::string_view name;
        atomic_operation::function combine;
    };
    static constexpr row rows[] = {
        {"swap", [](word, word data, word, int) { return data; }},
        {"cmpswap", [](word old, word data, word expected, int) { return old == expected ? data : old; }},
        {"cmpst", [](word old, word expected, word data, int) { return old == expected ? data : old; }},
        {"add", [](word old, word data, word, int) { return old + data; }},
        {"sub", [](word old, word data, word, int) { return old - data; }},
        {"rsub", [](word old, word data, word, int) { return data - old; }},
        {"inc", [](word old, word data, word, int) { return old >= data ? 0 : old + 1; }},
        {"dec", [](word old, word data, word, int) { return old == 0 || old > data ? data : old - 1; }},
        {"wrap", [](word old, word data, word second, int) { return old >= data ? old - data : old + second; }},
        {"umin", [](word old, word data, word, int) { return std::min(old, data); }},
        {"umax", [](word old, word data, word, int) { return std::max(old, data); }},
        {"smin",
         [](word old, word data, word, int bits) { return as_signed(data, bits) < as_signed(old, bits) ? data : old; }},
        {"smax",
         [](word old, word data, word, int bits) { return as_signed(data, bits) > as_signed(old, bits) ? data : old; }},
        {"and", [](word old, word data, word, int) { return old & data; }},
        {"or", [](word old, word data, word, int) { return old | data; }},
        {"xor", [](word old, word data, word, int) { return old ^ data; }},
        {"mskor", [](word old, word mask, word data, int) { return (old & ~mask) | data; }},
        {"fadd", [](word old, word data, word,
                    int bits) { return bits_of_real(real_from_bits(old, bits) + real_from_bits(data, bits), bits); }},
        {"fmin",
         [](word old, word data, word, int bits) {
             return bits_of_real(least_of(real_from_bits(old, bits), real_from_bits(data, bits)), bits);
         }},
        {"fmax",
         [](word old, word data, word, int bits) {
             return bits_of_real(greatest_of(real_from_bits(old, bits), real_from_bits(data, bits)), bits);
         }},
        {"fcmpst", [](word old, word expected, word data,
                      int bits) { return real_from_bits(old, bits) == real_from_bits(expected, bits) ? data : old; }},
        {"fcmpswap", [](word old, word data, word expected,
                        int bits) { return real_from_bits(old, bits) == real_from_bits(expected, bits) ? data : old; }},
        {"add_halves", [](word old, word data, word, int) { return add_pairs(old, data, half_format); }},
        {"add_brains", [](word old, word data, word, int) { return add_pairs(old, data, brain_format); }},
    };
    row const* const found = row_named(rows, name);
    return found != nullptr ? found->combine : nullptr;
}

KERNELMILL_INLINE std::optional<atomic_operation> atomic_operation::named(binding const& bound, std::string_view name) {
    bool const wide = strip_suffix(name, "_x2");
    auto [stem, type, source] = bound.split_types(name);
    strip_suffix(stem, "_rtn");
    std::string key(stem == "wrxchg" ? "swap" : stem);
    if (stem == "pk_add") {
        key = type.format == &half_format ? "add_halves" : "add_brains";
    } else if (type.is_real() || stem == "min" || stem == "max") {
        key.insert(key.begin(), type.is_real() ? 'f' : type.is_signed() ? 's' : 'u');
    }
    function const combine = find_atomic_function(key);
    return combine != nullptr ? std::optional(atomic_operation{combine, wide || type.bits == 64 ? 8 : 4})
                              : std::nullopt;
}

inline word source_number(transfer::lane_words const& words, int which, int bytes) {
    word value = 0;
    std::memcpy(&value, &words[which * bytes / 4], bytes);
    return value;
}

KERNELMILL_INLINE void atomic_operation::apply(tracked_bytes& memory, lane_row const& addresses, lane_mask lanes,
                                               transfer& data) const {
    transfer cell;
    for_each_lane(lanes, [&](int lane) {
        memory.read(addresses, lane_mask{1} << lane, bytes, cell);
        auto const result = [&](word doubted) {
            auto const number = [&](transfer const& from, int which) {
                return source_number(from.values[lane], which, bytes) ^
                       (source_number(from.doubts[lane], which, bytes) & doubted);
            };
            return combine(number(cell, 0), number(data, 0), number(data, 1), 8 * bytes);
        };
        word const value = result(0);
        word const doubt = value ^ result(~word{0});
        data.values[lane] = cell.values[lane];
        data.doubts[lane] = cell.doubts[lane];
        data.doubted = data.doubted || cell.doubted;
        std::memcpy(cell.values[lane].data(), &value, bytes);
        std::memcpy(cell.doubts[lane].data(), &doubt, bytes);
        memory.write(addresses, lane_mask{1} << lane, bytes, cell);
    });
}

KERNELMILL_INLINE void atomic_operation::apply(std::byte* memory, transfer::lane_words& data) const {
    auto const update = [&]<class Number>(Number* place) {
        std::atomic_ref<Number> const cell(*place);
        Number old = cell.load();
        while (
            !cell.compare_exchange_weak(old, static_cast<Number>(combine(old, source_number(data, 0, bytes),
                                                                         source_number(data, 1, bytes), 8 * bytes)))) {
        }
        std::memcpy(data.data(), &old, sizeof old);
    };
    if (bytes == 8) {
        update(reinterpret_cast<std::uint64_t*>(memory));
    } else {
        update(reinterpret_cast<std::uint32_t*>(memory));
    }
}

} // namespace kernelmill::emulator::detail
KERNELMILL_END_IEEE
