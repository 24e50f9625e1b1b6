// Windows, loads and stores.
#include <kernelmill/ptx/backend.hpp>

#include <algorithm>

namespace kernelmill::detail::ptx {

KERNELMILL_INLINE value backend::open_window(value address, bool /*near*/) {
    value const window = fresh(value_type::u64);
    line("cvta.to.global.u64 {}, {};", text(window), text(address));
    return window;
}

KERNELMILL_INLINE void backend::advance_window(value window, value bytes) {
    line("add.u64 {0}, {0}, {1};", text(window), text(bytes));
}

KERNELMILL_INLINE std::string backend::lds_address(value offset) {
    std::string address = text(fresh(value_type::u32));
    line("add.u32 {}, %lds_start, {};", address, text(offset));
    return address;
}

KERNELMILL_INLINE std::string backend::address_of(memory_access const& access) {
    if (access.region.space == memory_space::lds) {
        return formatted("[{}+{}]", lds_address(access.offset), access.constant);
    }
    std::string const address = text(fresh(value_type::u64));
    line("add.u64 {}, {}, {};", address, text(access.window), text(access.offset));
    return formatted("[{}+{}]", address, access.constant);
}

/// The bytes of each register of a group.
inline int register_bytes(value group) { return std::max(bytes_of(group.type), 4); }

KERNELMILL_INLINE std::string backend::registers_of(value group) const {
    int const step = register_bytes(group);
    std::string list = text(group);
    for (int at = step; at < group.bytes; at += step) {
        list += ", " + text(group.part(at, step));
    }
    return group.bytes > step ? '{' + list + '}' : list;
}

/// The PTX ISA, "Cache Operators": .cg keeps to the L2 cache, and .cs is evicted first.
inline std::string access_suffix(memory_access const& access, value data, cache_policy cache,
                                 std::string_view if_read_only) {
    std::string space = "shared";
    if (access.region.space == memory_space::global) {
        space = cache == cache_policy::coherent    ? "global.cg"
                : cache == cache_policy::streaming ? "global.cs"
                                                   : "global";
        space += access.read_only && cache != cache_policy::coherent ? if_read_only : "";
    }
    int const step = register_bytes(data);
    return data.bytes > step ? formatted("{}.v{}.b{}", space, data.bytes / step, 8 * step)
                             : formatted("{}.u{}", space, 8 * data.bytes);
}

/// PTX has no access of three words.
inline void word_by_word(value group, memory_access access, auto const& move) {
    for (int at = 0; at < group.bytes; at += 4, access.constant += 4) {
        move(group.part(at, 4), access);
    }
}

KERNELMILL_INLINE void backend::load(value to, memory_access const& from) {
    if (to.bytes == 12) {
        word_by_word(to, from, [this](value word, memory_access const& part) { load(word, part); });
        return;
    }
    std::string const address = address_of(from);
    if (from.in_blocks) {
        line("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {}, {};", from.transposed_bits != 0 ? ".trans" : "",
             registers_of(to), address);
        return;
    }
    for (int at = 0; from.guard && at < to.bytes; at += register_bytes(to)) {
        line("mov.{} {}, 0;", bits_suffix(to.type), text(to.part(at, register_bytes(to))));
    }
    line("{}ld.{} {}, {};", guarded_by(from.guard), access_suffix(from, to, options_.loads, read_only_suffix()),
         registers_of(to), address);
}

KERNELMILL_INLINE void backend::store(value from, memory_access const& to) {
    if (from.bytes == 12) {
        word_by_word(from, to, [this](value word, memory_access const& part) { store(word, part); });
        return;
    }
    std::string const data = from.bytes < 4 ? at_start_of_word(from, depth()) : registers_of(from);
    std::string const address = address_of(to);
    if (to.in_blocks) {
        line("stmatrix.sync.aligned.m8n8.x4{}.shared.b16 {}, {};", to.transposed_bits != 0 ? ".trans" : "", address,
             data);
        return;
    }
    line("{}st.{} {}, {};", guarded_by(to.guard), access_suffix(to, from, options_.stores, ""), address, data);
}

KERNELMILL_INLINE void backend::update_atomically(update how, value with, memory_access const& to) {
    std::string const address = address_of(to);
    char const family = is_float(with.type) ? 'f' : is_signed(with.type) && how != update::add ? 's' : 'u';
    line("{}red.relaxed.gpu.global.{}.{}{} {}, {};", guarded_by(to.guard),
         how == update::add   ? "add"
         : how == update::min ? "min"
                              : "max",
         family, bits_of(with.type), address, text(with));
}

KERNELMILL_INLINE value backend::load_uniform(value_type type, int bytes, memory_access const& from) {
    value const loaded = allocate(type, bytes, register_use::any);
    load(loaded, from);
    return loaded;
}

KERNELMILL_INLINE value backend::add_to_counter(value address, value added, bool synchronizes) {
    value const before = fresh(value_type::u32);
    line("atom.{}.gpu.global.add.u32 {}, [{}], {};", synchronizes ? "acq_rel" : "relaxed", text(before),
         text(open_window(address, false)), text(added));
    return before;
}

/// Where lanes differ the first may not be live, so each live one stores the same value.
KERNELMILL_INLINE void backend::store_uniform(value from, memory_access const& to) {
    memory_access access = to;
    if (!lanes_may_differ(depth())) {
        std::string const lane = text(fresh(value_type::u32));
        access.guard = fresh(value_type::boolean);
        line("and.b32 {}, %work_item, {};", lane, gpu_.wave_size - 1);
        line("setp.eq{}.u32 {}, {}, 0{};", to.guard ? ".and" : "", text(access.guard), lane,
             to.guard ? ", " + text(to.guard) : "");
    }
    store(holders_[from.holder].is_constant ? gather({&from, 1}) : from, access);
}

} // namespace kernelmill::detail::ptx
