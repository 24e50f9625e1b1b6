// What generated code may assume of where a tensor lies in memory. The default assumes nothing.
#pragma once

#include <cstdint>

namespace kernelmill::detail {

struct access_class {
    /// The last axis has a stride of 1.
    bool contiguous = false;
    /// And its rows start and end on the widest access.
    bool aligned = false;
    /// 32-bit offsets will do: the target masks by offset, and one tile spans less than `offset32_span`.
    bool offset32 = false;
    /// The same for a tile that lies anywhere along the axes that a gather picks.
    bool offset32_in_views = false;
    /// The target's tensor copies (TMA, TDM) can reach it.
    bool tensor_copies = false;
    /// Its last two axes lie in the order of `swizzled_scale_place`.
    bool swizzled = false;
    /// And its rows end within a panel, whose other bytes may hold anything.
    bool padded = false;
    /// Of `interleaved_place`, or 0.
    std::uint8_t ways = 0;

    /// Neither the widest access nor a tensor copy can read its rows.
    constexpr bool is_misaligned() const { return !aligned && !tensor_copies; }

    constexpr bool operator==(access_class const&) const = default;
};

} // namespace kernelmill::detail
