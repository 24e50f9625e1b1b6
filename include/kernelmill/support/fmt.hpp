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

} // namespace kernelmill::detail
