// The parts of fmt that the library uses, alike from version 9 on.
#pragma once

#include <fmt/core.h>
// Version 11 moved `join` here, and from 12 on core.h lacks `format`.
#if FMT_VERSION >= 110000
#include <fmt/ranges.h>
#endif

namespace kernelmill::detail {

inline fmt::string_view unchecked(fmt::string_view format) { return format; }

/// The text of a `fmt::format_string`. Version 9 has no `get`, and 12 deprecates the conversion.
template <class Checked>
fmt::string_view unchecked(Checked format) {
#if FMT_VERSION >= 100000
    return format.get();
#else
    return format;
#endif
}

using format_argument = fmt::basic_format_arg<fmt::format_context>;

/// It refers to `value`. Made one by one, arguments cost the compiler once for each type, not for each list of types.
template <class T>
format_argument argument_of(T const& value) {
    return fmt::format_args(fmt::make_format_args(value)).get(0);
}

template <std::size_t Length>
format_argument argument_of(char const (&text)[Length]) {
    return argument_of(static_cast<char const*>(text));
}

template <std::size_t Count>
struct format_arguments {
    /// One more, as there may be none.
    format_argument all[Count + 1];

    operator fmt::format_args() const { return {all, static_cast<int>(Count)}; }
};

} // namespace kernelmill::detail
