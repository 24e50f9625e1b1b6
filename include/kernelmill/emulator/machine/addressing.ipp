// Addresses, and the range check of buffers (CDNA3 ISA guide, "Buffer Addressing").
#include <kernelmill/emulator/machine/addressing.hpp>
#include <kernelmill/emulator/machine/buffer_descriptor.hpp>

#include <fmt/format.h>

#include <utility>

namespace kernelmill::emulator::detail {

/// Two points are disputed. The ISA guide leaves soffset out of the check and tests a dword's first byte; accounts of
/// the hardware (rocm-systems PR 10928, llvm-project PR 169230) count soffset and test its end. This follows the
/// latter, and reports an access on which the former would differ.
inline int raw_bytes_in_range(wave& one, buffer_descriptor const& buffer, std::uint64_t offset, std::uint64_t soffset,
                              int bytes, int step, int lane) {
    int in_range = 0;
    while (in_range < bytes && offset + soffset + in_range + step <= buffer.records) {
        in_range += step;
    }
    if (in_range < bytes && offset + in_range < buffer.records) {
        bool const straddles = offset + soffset + in_range < buffer.records;
        one.dispute(
            {finding_kind::disputed,
             fmt::format("{} bytes at offset {} + soffset {} in a buffer of {} bytes: sources disagree on whether {}",
                         step, offset + in_range, soffset, buffer.records,
                         straddles ? "an access across the end is in range" : "the range check counts soffset"),
             lane, buffer.base + offset + soffset + in_range});
    }
    return in_range;
}

/// The range checks from gfx11 on, but for RDNA's of raw buffers, which is as on gfx9.
inline void resolve_selected_check(lane_targets& targets, addressing const& how, register_file const& file,
                                   buffer_descriptor const& buffer, int bytes, int step) {
    std::uint64_t const soffset = file.value(how.scalar_offset) & low_bits(32);
    for_each_lane(targets.global, [&](int lane) {
        std::uint64_t const offset = file.value(how.vector_offset, lane) + how.immediate;
        std::uint64_t const index = file.value(how.index, lane);
        std::uint64_t const total = soffset + offset + index * buffer.stride;
        auto const fits = [&](int size) {
            if (how.machine->family == generation::cdna5) {
                return total + size <= buffer.records &&
                       (buffer.check == 0 || soffset + offset + size <= buffer.stride);
            }
            return buffer.check == 2 ? buffer.records != 0
                                     : index < buffer.records && (buffer.check == 1 || offset + size <= buffer.stride);
        };
        int in_range = bytes;
        while (in_range > 0 && !fits(in_range)) {
            in_range -= step;
        }
        targets.addresses[lane] = buffer.base + total;
        targets.in_range[lane] = in_range;
    });
}

inline void resolve_buffer(lane_targets& targets, addressing const& how, wave& one, int bytes, int step) {
    register_file const& file = one.registers;
    buffer_descriptor const buffer(file, how.descriptor.first, *how.machine);
    std::uint64_t const soffset = file.value(how.scalar_offset) & low_bits(32);
    if (how.machine->family == generation::cdna2 && buffer.is_scratch()) {
        // The base and soffset count the bytes of all lanes.
        targets.scratch = std::exchange(targets.global, 0);
        for_each_lane(targets.scratch, [&](int lane) {
            targets.local_addresses[lane] =
                (buffer.base + soffset) / lane_count + file.value(how.vector_offset, lane) + how.immediate;
        });
        return;
    }
    if (targets.global != 0 && (buffer.swizzles || buffer.adds_lane)) {
        raise_fault(
            {finding_kind::unknown_instruction, "the emulator does not implement swizzled buffers or ADD_TID_ENABLE"});
    }
    if (targets.global != 0 && !buffer.has_format) {
        one.dispute(
            {finding_kind::disputed,
             "the descriptor's DATA_FORMAT is 0, which marks a buffer as invalid; raw buffers set word 3 to 0x20000, "
             "or on RDNA 0x31004000"});
    }
    constexpr std::uint32_t checks_bytes = 3;
    if (how.machine->family == generation::cdna5 || (how.machine->is_rdna() && buffer.check != checks_bytes)) {
        resolve_selected_check(targets, how, file, buffer, bytes, step);
        return;
    }
    bool const structured = !how.machine->is_rdna() && buffer.stride != 0 && !how.index.is_constant();
    for_each_lane(targets.global, [&](int lane) {
        std::uint64_t const offset = (file.value(how.vector_offset, lane) + how.immediate) & low_bits(32);
        std::uint64_t const index = file.value(how.index, lane);
        targets.addresses[lane] = buffer.base + soffset + offset + index * buffer.stride;
        if (structured) {
            targets.in_range[lane] = index < buffer.records ? bytes : 0;
        } else if (offset + soffset + bytes > buffer.records) {
            targets.in_range[lane] = raw_bytes_in_range(one, buffer, offset, soffset, bytes, step, lane);
        }
    });
}

/// LLVM's checkFlatScratchSVSSwizzleBug.
inline void check_scratch_swizzle(addressing const& how, wave const& one) {
    std::uint64_t const shared_part = (one.registers.value(how.scalar_offset) + how.immediate) % 4;
    for_each_lane(one.registers.exec(), [&](int lane) {
        if (shared_part + one.registers.value(how.vector_offset, lane) % 4 >= 4) {
            one.check_erratum(
                {"a scratch access with an SGPR and a VGPR goes astray when their sum carries out of bit 1"});
        }
    });
}

KERNELMILL_INLINE lane_targets addressing::resolve(wave& one, int bytes, int checked_together) const {
    lane_targets targets;
    targets.global = one.registers.exec();
    targets.in_range.fill(static_cast<std::uint8_t>(bytes));
    if (kind == space::buffer) {
        resolve_buffer(targets, *this, one, bytes, checked_together);
        return targets;
    }
    if (kind == space::scratch && machine->family == generation::rdna3 && !scalar_offset.is_constant()) {
        check_scratch_swizzle(*this, one);
    }
    std::uint64_t const base = one.registers.value(scalar_offset) + immediate;
    bool const is_cdna5 = machine->family == generation::cdna5;
    bool const is_signed = is_cdna5 && vector_offset.count == 1;
    for_each_lane(targets.global, [&](int lane) {
        std::uint64_t const offset = one.registers.value(vector_offset, lane);
        std::uint64_t const address = base + (is_signed ? sign_extended(offset, 32) * offset_scale : offset);
        targets.addresses[lane] = address;
        targets.local_addresses[lane] = static_cast<std::uint32_t>(address);
        if (kind == space::flat) {
            std::uint64_t const own_scratch = is_cdna5 ? flat_scratch_base >> 32U | lane << 20U : scratch_aperture;
            targets.lds |= lane_mask{address >> 32U == lds_aperture} << lane;
            targets.scratch |= lane_mask{address >> 32U == own_scratch} << lane;
        }
    });
    targets.scratch |= kind == space::scratch ? targets.global : 0;
    targets.global &= ~(targets.lds | targets.scratch);
    return targets;
}

} // namespace kernelmill::emulator::detail
