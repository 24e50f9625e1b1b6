// A parameter that takes any integer type, so that a list in braces may mix them.
#pragma once

#include <kernelmill/support/error.hpp>

#include <concepts>
#include <cstdint>

namespace kernelmill::detail {

template <class T>
concept whole = std::integral<T> && !std::same_as<T, bool>;

struct integer {
    std::int64_t value = 0;

    template <whole Number>
    constexpr integer(Number number) : value(static_cast<std::int64_t>(number)) {
        if (number > 0 && value < 0) {
            fail("{} is too large for a size; it may be a negative number in an unsigned type", number);
        }
    }
};

} // namespace kernelmill::detail
