// The exception that the library throws, and the two ways to raise it.
#pragma once

#include <kernelmill/support/config.hpp>

#include <fmt/core.h>

#include <stdexcept>

namespace kernelmill {

/// Names the offending values and, where there is one, the nearest legal choice.
class error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

namespace detail {

/// A broken invariant: a fault of the library, not of its input.
class internal_error : public error {
public:
    using error::error;
};

[[noreturn]] KERNELMILL_INLINE void throw_error(fmt::string_view format, fmt::format_args arguments);
[[noreturn]] KERNELMILL_INLINE void throw_internal_error(fmt::string_view format, fmt::format_args arguments);

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments const&...> format, Arguments const&... arguments) {
    throw_error(format, fmt::make_format_args(arguments...));
}

template <class... Arguments>
[[noreturn]] void fail_internally(fmt::format_string<Arguments const&...> format, Arguments const&... arguments) {
    throw_internal_error(format, fmt::make_format_args(arguments...));
}

template <class... Arguments>
void ensure(bool invariant, fmt::format_string<Arguments const&...> format, Arguments const&... arguments) {
    if (!invariant) [[unlikely]] {
        throw_internal_error(format, fmt::make_format_args(arguments...));
    }
}

} // namespace detail
} // namespace kernelmill

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/support/error.ipp>
#endif
