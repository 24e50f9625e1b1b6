// SMEM: scalar loads, stores and atomics, by address or through a buffer descriptor, and the clocks.
#include <kernelmill/emulator/instructions/families.hpp>
#include <kernelmill/emulator/machine/buffer_descriptor.hpp>
#include <kernelmill/emulator/machine/memory_access.hpp>

#include <utility>

namespace kernelmill::emulator::detail {

struct scalar_memory_plan {
    /// The sources of a store or an atomic, and what a load or a returning atomic writes.
    operand source;
    operand result;
    std::optional<atomic_operation> atomic;
    /// An address, or with four registers a descriptor.
    operand base;
    operand offset;
    std::int64_t immediate = 0;
    /// gfx1250's scale_offset.
    int offset_scale = 1;
    /// For gfx12's loads of less than a dword.
    data_format format;
    architecture const* machine = nullptr;

    void operator()(wave& one) const {
        std::uint64_t const relative = one.registers.value(offset) * offset_scale + immediate;
        std::uint64_t address = one.registers.pair(base.first) + relative;
        std::uint64_t in_range = ~std::uint64_t{0};
        if (base.count == 4) {
            buffer_descriptor const buffer(one.registers, base.first, *machine);
            std::uint64_t const size =
                buffer.records * (machine->family == generation::cdna5 ? 1 : std::max(buffer.stride, 1U));
            address = buffer.base + relative;
            in_range = size - std::min(size, relative);
        }
        // The hardware drops the low bits.
        require_aligned(address, atomic ? atomic->bytes : format.bytes, std::nullopt);
        if (format.bytes < 4) {
            std::uint32_t value = 0;
            if (in_range > 0) {
                std::memcpy(&value, one.global_bytes(address, format.bytes, std::nullopt), format.bytes);
            }
            one.load_scalar(result.first, format.is_signed
                                              ? static_cast<std::uint32_t>(sign_extended(value, 8 * format.bytes))
                                              : value);
            return;
        }
        if (atomic) {
            update(one, address, in_range > 0);
            return;
        }
        for (std::uint64_t word = 0; std::cmp_less(word, source.count) && 4 * word < in_range; ++word) {
            std::memcpy(one.global_bytes(address + 4 * word, 4, std::nullopt),
                        &one.registers.scalars[source.first + word], 4);
            one.store_scalar(address + 4 * word);
        }
        for (int word = 0; word < result.count; ++word) {
            if (std::cmp_less(4 * word, in_range)) {
                load(one, result.first + word, address + 4 * word);
            } else {
                one.load_scalar(result.first + word, 0);
            }
        }
    }

    void update(wave& one, std::uint64_t address, bool in_range) const {
        transfer::lane_words words{};
        if (in_range) {
            std::copy_n(&one.registers.scalars[source.first], source.count, words.begin());
            atomic->apply(one.global_bytes(address, atomic->bytes, std::nullopt), words);
        }
        for (int word = 0; word < result.count; ++word) {
            one.load_scalar(result.first + word, words[word]);
        }
    }

    /// Compilers widen an aligned load of a byte or two to a dword. What lies past the allocation is then junk.
    static void load(wave& one, int index, std::uint64_t address) {
        int bytes = 4;
        while (bytes > 0 && !one.is_allocated(address + bytes - 1)) {
            --bytes;
        }
        std::uint32_t value = 0;
        std::memcpy(&value, one.global_bytes(address, bytes == 0 ? 4 : bytes, std::nullopt), bytes);
        one.load_scalar(index, value, static_cast<std::uint32_t>(~low_bits(8 * bytes)));
    }
};

inline std::optional<scalar_memory_plan> plan_scalar_access(binding const& bound) {
    std::string_view name = bound.after("s_").value_or("");
    strip_prefix(name, "buffer_");
    scalar_memory_plan plan{.atomic =
                                strip_prefix(name, "atomic_") ? atomic_operation::named(bound, name) : std::nullopt};
    if (strip_prefix(name, "load_")) {
        plan.result = bound.write(0);
        plan.format = plan.result.count == 1 ? data_format::named(name).value() : data_format{};
        plan.offset_scale = bound.decoded.has("scale_offset") ? plan.format.bytes * plan.result.count : 1;
    } else if (plan.atomic || name.starts_with("store_")) {
        plan.source = bound.read(0, role::steering);
    } else {
        return std::nullopt;
    }
    if (plan.atomic && bound.decoded.has("glc")) {
        plan.result = bound.write(operand{plan.source.first, plan.atomic->bytes / 4});
    }
    plan.machine = &bound.machine;
    plan.base = bound.read(1, role::steering);
    plan.offset = bound.read(2, role::steering, integer_type(32));
    plan.immediate = bound.decoded.number("offset");
    return plan;
}

KERNELMILL_INLINE bool bind_scalar_memory(binding const& bound) {
    if (auto const plan = plan_scalar_access(bound)) {
        bound.made.perform = *plan;
    } else if (bound.after("s_memtime") || bound.after("s_memrealtime")) {
        // Without a model of time, a clock counts the wave's instructions.
        bound.made.perform = [result = bound.write(0)](wave& one) {
            one.load_scalar(result.first, static_cast<std::uint32_t>(one.executed()));
            one.load_scalar(result.first + 1, static_cast<std::uint32_t>(one.executed() >> 32U));
        };
    } else if (bound.decoded.mnemonic == "s_dcache_wb") {
        bound.made.perform = [](wave& one) { one.write_back(); };
    } else if (bound.after("s_dcache_") || bound.decoded.mnemonic == "s_gl1_inv") {
        bound.made.perform = [](wave&) {};
    } else {
        return false;
    }
    bound.made.runs_on = unit::scalar_memory;
    bound.made.waits_in = queue::scalar_memory;
    return true;
}

} // namespace kernelmill::emulator::detail
