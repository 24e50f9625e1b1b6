// The four scalar registers that describe a buffer (CDNA3 ISA guide, "Buffer Resource Descriptor").
#pragma once

#include <kernelmill/emulator/registers.hpp>

namespace kernelmill::emulator::detail {

struct buffer_descriptor {
    std::uint64_t base;
    std::uint32_t stride;
    bool swizzles;
    std::uint32_t records;
    std::uint32_t data_format;
    bool adds_lane;

    buffer_descriptor(register_file const& file, int first)
        : base(file.pair(first) & low_bits(48)), stride(file.scalars[first + 1] >> 16U & 0x3fffU),
          swizzles(file.scalars[first + 1] >> 31U != 0), records(file.scalars[first + 2]),
          data_format(file.scalars[first + 3] >> 15U & 15U), adds_lane((file.scalars[first + 3] >> 23U & 1U) != 0) {}
};

} // namespace kernelmill::emulator::detail
