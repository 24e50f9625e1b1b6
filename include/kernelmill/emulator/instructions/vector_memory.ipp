// MUBUF, GLOBAL, FLAT and SCRATCH: loads, stores, atomics, and loads straight to LDS.
#include <kernelmill/emulator/instructions/families.hpp>
#include <kernelmill/emulator/machine/addressing.hpp>
#include <kernelmill/emulator/machine/memory_access.hpp>

namespace kernelmill::emulator::detail {

struct vector_memory_plan {
    enum class action : std::uint8_t { load, load_to_lds, store, atomic };

    action does = action::load;
    addressing where;
    data_format format;
    atomic_operation atomic;
    operand source;
    operand result;
    /// For gfx1250's asynchronous loads, in which each lane has an address in LDS.
    operand lds_address;
    /// Other workgroups may watch these bytes, from other threads.
    bool coherent = false;

    void operator()(wave& one) const {
        lane_targets targets =
            where.resolve(one, format.bytes, does == action::atomic ? format.bytes : std::min(format.bytes, 4));
        if (one.observer() != nullptr) [[unlikely]] {
            one.observer()->on_vector_memory(one.number(), targets, format.bytes);
        }
        std::unique_lock<std::mutex> const in_turn =
            one.history() != nullptr ? follow(one, targets) : std::unique_lock<std::mutex>();
        transfer data = one.gather(source);
        if (does == action::store) {
            format.before_store(data);
            store(one, targets, data);
        } else if (does == action::atomic) {
            update(one, targets, data);
        } else {
            load(one, targets, data);
            format.after_load(data);
            format.keep_other_half(one, result, data);
        }
        if (does == action::load_to_lds) {
            write_to_lds(one, data);
        }
        one.scatter(result, data, one.registers.exec());
    }

    /// Returns the lock under which the access itself must happen.
    std::unique_lock<std::mutex> follow(wave& one, lane_targets const& targets) const {
        std::unique_lock lock(one.history()->mutex);
        bool const is_atomic = does == action::atomic;
        if (does != action::store) {
            one.follow_global_load(targets, coherent || is_atomic);
        }
        if (does == action::store || is_atomic) {
            one.follow_global_store(targets, coherent || is_atomic, is_atomic);
        }
        return lock;
    }

    /// Calls `copy(host bytes, lane, size)` for what is in range of each lane that goes to global memory.
    void for_each_global(wave& one, lane_targets const& targets, auto const& copy) const {
        with_constant_size(format.bytes, [&](auto size) {
            for_each_lane(targets.global, [&](int lane) {
                if (int const bytes = targets.in_range[lane]; bytes == size) {
                    copy(one.global_bytes(targets.addresses[lane], size, lane), lane, size);
                } else if (bytes > 0) {
                    copy(one.global_bytes(targets.addresses[lane], bytes, lane), lane, bytes);
                }
            });
        });
    }

    bool by_atomic_words(std::byte const* host, int bytes) const {
        return coherent && (reinterpret_cast<std::uintptr_t>(host) | bytes) % 4 == 0;
    }
    static std::atomic_ref<std::uint32_t> atomic_word(std::byte* host, int word) {
        return std::atomic_ref(reinterpret_cast<std::uint32_t*>(host)[word]);
    }

    void load(wave& one, lane_targets& targets, transfer& data) const {
        for_each_global(one, targets, [&](std::byte* host, int lane, auto bytes) {
            if (!by_atomic_words(host, bytes)) {
                std::memcpy(data.values[lane].data(), host, bytes);
                return;
            }
            for (int word = 0; word < bytes / 4; ++word) {
                data.values[lane][word] = atomic_word(host, word).load();
            }
        });
        lane_row& local = targets.local_addresses;
        if ((targets.lds | targets.scratch) != 0) {
            one.access_lds(lds_access::kind::read, local, targets.lds, format.bytes)
                .read(local, targets.lds, format.bytes, data);
            one.access_scratch(local, targets.scratch, format.bytes).read(local, targets.scratch, format.bytes, data);
        }
    }

    void store(wave& one, lane_targets& targets, transfer const& data) const {
        require_defined(one, targets, data, format.bytes);
        for_each_global(one, targets, [&](std::byte* host, int lane, auto bytes) {
            if (!by_atomic_words(host, bytes)) {
                std::memcpy(host, data.values[lane].data(), bytes);
                return;
            }
            for (int word = 0; word < bytes / 4; ++word) {
                atomic_word(host, word).store(data.values[lane][word]);
            }
        });
        lane_row& local = targets.local_addresses;
        if ((targets.lds | targets.scratch) != 0) {
            one.access_lds(lds_access::kind::write, local, targets.lds, format.bytes, &data)
                .write(local, targets.lds, format.bytes, data);
            one.access_scratch(local, targets.scratch, format.bytes).write(local, targets.scratch, format.bytes, data);
        }
    }

    void update(wave& one, lane_targets& targets, transfer& data) const {
        require_defined(one, targets, data, 4 * source.count);
        for_each_lane(one.registers.exec(), [&](int lane) {
            if (targets.in_range[lane] == 0) {
                data.values[lane] = data.doubts[lane] = {};
            } else {
                require_aligned(targets.addresses[lane], atomic.bytes, lane);
            }
        });
        for_each_global(one, targets, [&](std::byte* host, int lane, int) { atomic.apply(host, data.values[lane]); });
        lane_row& local = targets.local_addresses;
        atomic.apply(one.access_lds(lds_access::kind::atomic, local, targets.lds, atomic.bytes), local, targets.lds,
                     data);
        atomic.apply(one.access_scratch(local, targets.scratch, atomic.bytes), local, targets.scratch, data);
    }

    void require_defined(wave const& one, lane_targets const& targets, transfer const& data, int bytes) const {
        for_each_lane(data.doubted ? targets.global : 0, [&](int lane) {
            one.require_defined(source, data, lane,
                                targets.in_range[lane] == format.bytes ? bytes : targets.in_range[lane]);
        });
    }

    /// Lanes are 4 bytes apart, or 16 for three or four dwords; the immediate moves this address too, and lanes out of
    /// range write zeros (CDNA4 ISA guide, "Memory Buffer Load to LDS").
    void write_to_lds(wave& one, transfer const& data) const {
        lane_mask const lanes = one.registers.exec();
        if (lds_address.is_vector()) {
            lane_row addresses = one.registers.row(lds_address.first);
            for (std::uint32_t& address : addresses) {
                address += where.immediate;
            }
            one.access_lds(lds_access::kind::write, addresses, lanes, format.bytes, &data)
                .write(addresses, lanes, format.bytes, data);
            return;
        }
        int const bytes = std::max(format.bytes, 4);
        if (bytes == 12 && lanes != 0) {
            one.dispute({finding_kind::disputed,
                         "sources disagree on whether lanes of three dwords are 12 or 16 bytes apart in LDS"});
        }
        lane_row addresses;
        for (int lane = 0; lane < lane_count; ++lane) {
            addresses[lane] =
                (one.registers.scalars[reg::m0] & low_bits(18)) + where.immediate + (bytes == 4 ? 4 : 16) * lane;
        }
        if (lanes != 0 && addresses.front() > addresses.back()) {
            raise_fault({finding_kind::out_of_bounds, "M0 and the offset give a negative LDS address"});
        }
        one.access_lds(lds_access::kind::write, addresses, lanes, bytes, &data).write(addresses, lanes, bytes, data);
    }
};

inline bool returns_old_value(binding const& bound) { return bound.decoded.has("sc0") || bound.decoded.has("glc"); }

/// Operands: [data,] address or "off", descriptor, soffset. An atomic returns into its data.
inline void bind_buffer_operands(binding const& bound, vector_memory_plan& plan) {
    using action = vector_memory_plan::action;
    std::size_t const first = plan.does == action::load_to_lds ? 0 : 1;
    operand const address = bound.read(first, role::steering);
    bool const indexed = bound.decoded.has("idxen");
    plan.where.index = indexed ? operand{address.first, 1} : operand{};
    plan.where.vector_offset = bound.decoded.has("offen") ? operand{address.first + (indexed ? 1 : 0), 1} : operand{};
    plan.where.descriptor = bound.read(first + 1, role::steering);
    plan.where.scalar_offset = bound.read(first + 2, role::steering);
    if (plan.does == action::load) {
        plan.result = bound.write(0);
    } else if (plan.does != action::load_to_lds) {
        plan.source = bound.read(0, role::store_data);
    }
    if (plan.does == action::atomic && returns_old_value(bound)) {
        plan.result = bound.write(operand{plan.source.first, plan.atomic.bytes / 4});
    }
}

/// Operands: [result,] address, [data,] and a scalar base or "off", which flat ones may lack.
inline void bind_flat_operands(binding const& bound, vector_memory_plan& plan) {
    using action = vector_memory_plan::action;
    std::size_t position = 0;
    if (plan.does == action::load || (plan.does == action::atomic && returns_old_value(bound))) {
        plan.result = bound.write(position++);
    } else if (plan.does == action::load_to_lds && bound.machine.family == generation::cdna5) {
        plan.lds_address = bound.read(position++, role::steering);
    }
    plan.where.vector_offset = bound.read(position++, role::steering);
    if (plan.does == action::store || plan.does == action::atomic) {
        plan.source = bound.read(position++, role::store_data);
    }
    if (position < bound.decoded.operands.size()) {
        plan.where.scalar_offset = bound.read(position, role::steering);
    }
}

inline bool read_memory_action(binding const& bound, vector_memory_plan& plan, std::string_view name) {
    using action = vector_memory_plan::action;
    if (strip_prefix(name, "atomic_")) {
        auto const atomic = atomic_operation::named(bound, name);
        plan.does = action::atomic;
        plan.atomic = atomic.value_or(atomic_operation{});
        plan.format.bytes = plan.atomic.bytes;
        return atomic.has_value();
    }
    bool const loads = strip_prefix(name, "load_");
    auto const to_lds = strip_prefix(name, "lds_") || strip_prefix(name, "async_to_lds_") || bound.decoded.has("lds");
    auto const format = loads || strip_prefix(name, "store_") ? data_format::named(name) : std::nullopt;
    plan.does = !loads ? action::store : to_lds ? action::load_to_lds : action::load;
    plan.format = format.value_or(data_format{});
    plan.format.keeps_other_half = plan.format.half && bound.machine.keeps_other_half();
    return format.has_value() && !(to_lds && bound.machine.is_rdna());
}

/// It passes the caches that only some workgroups share. A shader engine's scope does not.
inline bool is_for_device(decoded_instruction const& access) {
    auto const says = [&](std::string_view word) { return access.text.find(word) != std::string::npos; };
    return says(" sc1") || says("SCOPE_DEV") || says("SCOPE_SYS");
}

/// Caches hold no data here, and these change only what waves know of each other's stores. gfx9 counts only the
/// write-back, and RDNA3 neither of its two.
inline bool bind_cache_control(binding const& bound) {
    std::string_view const name = bound.decoded.mnemonic;
    if (name == "buffer_gl0_inv" || name == "buffer_gl1_inv") {
        bound.made.perform = name == "buffer_gl0_inv" ? &wave::invalidate_gl0 : &wave::invalidate_gl1;
        return true;
    }
    if (!name.starts_with("buffer_inv") && !name.starts_with("buffer_wb") && name != "global_inv" &&
        !name.starts_with("global_wb")) {
        return false;
    }
    bound.made.waits_in = name == "buffer_wbl2" || name == "global_inv" ? queue::vector_memory
                          : name.starts_with("global")                  ? queue::stores
                                                                        : queue::none;
    bool const for_device = is_for_device(bound.decoded);
    bool const invalidates = name.starts_with("buffer_wbinvl1") || (for_device && name.ends_with("inv"));
    bool const writes_back = for_device && (name == "buffer_wbl2" || name.starts_with("global_wb"));
    bound.made.perform = [invalidates, writes_back](wave& one) {
        if (writes_back) {
            one.write_back_caches();
        }
        if (invalidates) {
            one.invalidate_caches();
        }
    };
    return true;
}

inline queue queue_of(vector_memory_plan const& plan, architecture const& machine) {
    if (!machine.counts_stores_apart()) {
        return plan.where.kind == addressing::space::flat ? queue::flat : queue::vector_memory;
    }
    return plan.lds_address.is_vector() ? queue::async
           : plan.result.is_constant()  ? queue::stores
                                        : queue::vector_memory;
}

KERNELMILL_INLINE bool bind_vector_memory(binding const& bound) {
    using space = addressing::space;
    struct family {
        std::string_view name;
        space kind;
    };
    constexpr family families[] = {
        {"buffer", space::buffer}, {"global", space::global}, {"flat", space::flat}, {"scratch", space::scratch}};
    std::string_view const name = bound.decoded.mnemonic;
    family const* const found = row_named(families, name.substr(0, name.find('_')));
    vector_memory_plan plan{.coherent = is_for_device(bound.decoded) || bound.decoded.has("glc")};
    if (found == nullptr || !read_memory_action(bound, plan, name.substr(found->name.size() + 1))) {
        return bind_cache_control(bound);
    }
    plan.where.kind = found->kind;
    plan.where.machine = &bound.machine;
    plan.where.offset_scale = bound.decoded.has("scale_offset") ? plan.format.bytes : 1;
    plan.where.immediate = bound.decoded.number("offset");
    (found->kind == space::buffer ? bind_buffer_operands : bind_flat_operands)(bound, plan);
    if (plan.does == vector_memory_plan::action::load_to_lds && plan.lds_address.is_constant()) {
        bound.read(operand{reg::m0, 1}, role::steering);
    }
    instruction& made = bound.made;
    made.runs_on = unit::vector_memory;
    made.counts_as_lds = found->kind == space::flat && bound.machine.counts_flat_in_order();
    made.waits_in = queue_of(plan, bound.machine);
    // Data wider than 64 bits is read late. With soffset in a register, LLVM 22 sees no hazard, and llvm-project
    // PR 197267 one wait state.
    made.hold_is_disputed = found->kind == space::buffer && !plan.where.scalar_offset.is_constant();
    int const hold = bound.machine.family == generation::cdna3 ? 2 : 1;
    made.holds_for = plan.source.count <= 2 ? 0 : hold - (made.hold_is_disputed ? 1 : 0);
    made.perform = plan;
    return true;
}

} // namespace kernelmill::emulator::detail
