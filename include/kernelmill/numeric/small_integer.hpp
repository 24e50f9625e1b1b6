// Integers of 4 bits, held as their codes.
#pragma once

#include <cstdint>

namespace kernelmill {

namespace detail {

/// One code in a byte. It has no arithmetic of its own.
template <bool Signed>
class small_integer {
public:
    static constexpr int bit_count = 4;

    constexpr small_integer() = default;
    /// It wraps.
    constexpr explicit small_integer(std::int64_t value) : bits_(static_cast<std::uint8_t>(value & 15)) {}
    /// Bits above `bit_count` are ignored.
    static constexpr small_integer from_bits(unsigned bits) { return small_integer(bits); }

    constexpr std::uint8_t bits() const { return bits_; }
    /// Exact, so implicit.
    constexpr operator int() const { return Signed && bits_ > 7 ? bits_ - 16 : bits_; }

private:
    std::uint8_t bits_ = 0;
};

} // namespace detail

using i4 = detail::small_integer<true>;
using u4 = detail::small_integer<false>;

} // namespace kernelmill
