// The four scalar registers that describe a buffer (the CDNA3, RDNA4 and CDNA5 ISA guides, "Buffer Resource").
// RDNA3's are as RDNA4's (Mesa's ac_descriptors.c).
#pragma once

#include <kernelmill/emulator/machine/architecture.hpp>

namespace kernelmill::emulator::detail {

struct buffer_descriptor {
    std::uint64_t base;
    std::uint32_t stride;
    bool swizzles;
    std::uint64_t records;
    bool has_format = true;
    bool adds_lane = false;
    /// OOB_SELECT, from gfx11 on: which range check applies.
    std::uint32_t check = 0;

    /// The one through which gfx90a reaches scratch: at address 0, swizzled, and with ADD_TID_ENABLE.
    static constexpr std::uint64_t scratch[] = {1ULL << 63U, 0x00ea4fac'ffffffff};

    bool is_scratch() const { return swizzles && adds_lane && base >> 32U == 0; }

    buffer_descriptor(register_file const& file, int first, architecture const& machine) {
        std::uint64_t const low = file.pair(first);
        std::uint64_t const high = file.pair(first + 2);
        if (machine.family == generation::cdna5) {
            constexpr std::uint32_t stride_scales[] = {1, 4, 8, 32};
            base = low & low_bits(57);
            records = (low >> 57U | high << 7U) & low_bits(45);
            stride = (high >> 44U & 0x3fffU) * stride_scales[high >> 58U & 3U];
            swizzles = (high >> 60U & 1U) != 0;
            check = high >> 61U & 1U;
            return;
        }
        base = low & low_bits(48);
        stride = low >> 48U & 0x3fffU;
        swizzles = low >> (machine.is_rdna() ? 62U : 63U) != 0;
        records = high & low_bits(32);
        has_format = (machine.is_rdna() ? high >> 44U & 63U : high >> 47U & 15U) != 0;
        adds_lane = (high >> 55U & 1U) != 0;
        check = high >> 60U & 3U;
    }
};

} // namespace kernelmill::emulator::detail
