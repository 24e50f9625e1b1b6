// A format of your own: GGUF's Q4_1, whose blocks of 32 weights have a scale, a least value and 16 bytes of codes.
#pragma once

#include <kernelmill/kernels/linear.hpp>

namespace km = kernelmill;

inline km::dynamic::value decode_q4_1(km::weight_values const& w) {
    return km::multiply_add(km::cast(w.type, w["codes"]), km::cast(w.type, w["scales"]), km::cast(w.type, w["least"]));
}

inline km::weight_planes q4_1_planes(std::span<std::byte const> bytes, std::int64_t n, std::int64_t k) {
    using enum km::element_type;
    km::weight_planes made{n, k, {{"codes", u4}, {"scales", f16, 32}, {"least", f16, 32}}, decode_q4_1};
    made.largest = 0;
    for (; bytes.size() >= 20; bytes = bytes.subspan(20)) {
        made.planes[1].bytes.insert(made.planes[1].bytes.end(), {bytes[0], bytes[1]});
        made.planes[2].bytes.insert(made.planes[2].bytes.end(), {bytes[2], bytes[3]});
        auto const [scale, least] =
            std::bit_cast<std::array<km::f16, 2>>(std::array{bytes[0], bytes[1], bytes[2], bytes[3]});
        made.largest = std::max<double>(made.largest, 15 * std::abs(scale) + std::abs(least));
        // Byte j holds the codes j and j + 16.
        for (int code = 0; code < 32; code += 2) {
            int const at = 4 + code % 16, shift = code / 16 * 4;
            made.planes[0].bytes.push_back((bytes[at] >> shift & std::byte{15}) | bytes[at + 1] >> shift << 4);
        }
    }
    return made;
}
