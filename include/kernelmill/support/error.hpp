// The exception that the library throws, the two ways to raise it, and the formatting of its texts.
#pragma once

#include <kernelmill/support/config.hpp>
#include <kernelmill/support/fmt.hpp>

#include <stdexcept>
#include <string>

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

// The library's own tests are compiled apart, so they check each of its format strings. Header-only units need not.
#ifdef KERNELMILL_SEPARATE_COMPILATION
template <class... Arguments>
using format_text = fmt::format_string<Arguments const&...>;
#else
template <class... Arguments>
using format_text = fmt::string_view;
#endif

template <class... Arguments>
[[gnu::noinline]] std::string formatted(format_text<Arguments...> format, Arguments const&... arguments) {
    return fmt::vformat(unchecked(format), format_arguments<sizeof...(Arguments)>{{argument_of(arguments)...}});
}

[[noreturn]] KERNELMILL_INLINE void throw_error(fmt::string_view format, fmt::format_args arguments);
[[noreturn]] KERNELMILL_INLINE void throw_internal_error(fmt::string_view format, fmt::format_args arguments);

template <class... Arguments>
[[noreturn, gnu::noinline]] void fail(format_text<Arguments...> format, Arguments const&... arguments) {
    throw_error(unchecked(format), format_arguments<sizeof...(Arguments)>{{argument_of(arguments)...}});
}

template <class... Arguments>
[[noreturn, gnu::noinline]] void fail_internally(format_text<Arguments...> format, Arguments const&... arguments) {
    throw_internal_error(unchecked(format), format_arguments<sizeof...(Arguments)>{{argument_of(arguments)...}});
}

template <class... Arguments>
void ensure(bool invariant, format_text<Arguments...> format, Arguments const&... arguments) {
    if (!invariant) [[unlikely]] {
        throw_internal_error(unchecked(format), format_arguments<sizeof...(Arguments)>{{argument_of(arguments)...}});
    }
}

} // namespace detail
} // namespace kernelmill

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/support/error.ipp>
#endif
