// SMEM: scalar loads and stores, by address or through a buffer descriptor, and the clocks.
#include <kernelmill/emulator/buffer_descriptor.hpp>
#include <kernelmill/emulator/families.hpp>
#include <kernelmill/emulator/wave.hpp>

namespace kernelmill::emulator::detail {

struct scalar_memory_plan {
    bool stores = false;
    operand data;
    /// An address, or with four registers a descriptor.
    operand base;
    operand offset;
    std::int64_t immediate = 0;

    void operator()(wave& one) const {
        std::uint64_t const relative = one.registers.value(offset) + immediate;
        std::uint64_t start = one.registers.pair(base.first);
        std::uint64_t limit = ~std::uint64_t{0};
        if (base.count == 4) {
            buffer_descriptor const buffer(one.registers, base.first);
            start = buffer.base;
            limit = std::uint64_t{buffer.records} * std::max(buffer.stride, 1U);
        }
        // The hardware drops the low two bits.
        require_aligned(start + relative, 4, std::nullopt);
        for (int word = 0; word < data.count; ++word) {
            std::uint64_t const address = start + relative + 4 * word;
            bool const in_range = base.count != 4 || relative + 4 * word < limit;
            if (stores && in_range) {
                std::memcpy(one.global_bytes(address, 4, std::nullopt), &one.registers.scalars[data.first + word], 4);
            } else if (in_range) {
                load(one, data.first + word, address);
            } else if (!stores) {
                one.load_scalar(data.first + word, 0);
            }
        }
    }

    /// Compilers widen an aligned load of a byte or two to a dword. What lies past the allocation is then junk.
    static void load(wave& one, int index, std::uint64_t address) {
        int bytes = 4;
        std::byte const* const first = one.global_bytes(address, 1, std::nullopt);
        while (!one.is_allocated(address + bytes - 1)) {
            --bytes;
        }
        std::uint32_t value = 0;
        std::memcpy(&value, first, bytes);
        one.load_scalar(index, value, static_cast<std::uint32_t>(~low_bits(8 * bytes)));
    }
};

KERNELMILL_INLINE bool bind_scalar_memory(binding const& bound) {
    bool const stores = bound.after("s_store_") || bound.after("s_buffer_store_");
    if (stores || bound.after("s_load_") || bound.after("s_buffer_load_")) {
        scalar_memory_plan plan{.stores = stores,
                                .data = stores ? bound.read(0, role::steering) : bound.write(0),
                                .base = bound.read(1, role::steering)};
        plan.offset = bound.read(2, role::steering, integer_type(32));
        plan.immediate = bound.decoded.number("offset");
        bound.made.perform = plan;
    } else if (bound.after("s_memtime") || bound.after("s_memrealtime")) {
        // Without a model of time, a clock counts the wave's instructions.
        bound.made.perform = [result = bound.write(0)](wave& one) {
            one.load_scalar(result.first, static_cast<std::uint32_t>(one.executed()));
            one.load_scalar(result.first + 1, static_cast<std::uint32_t>(one.executed() >> 32U));
        };
    } else if (bound.after("s_dcache_")) {
        bound.made.perform = [](wave&) {};
    } else {
        return false;
    }
    bound.made.runs_on = unit::scalar_memory;
    bound.made.waits_in = queue::scalar_memory;
    return true;
}

} // namespace kernelmill::emulator::detail
