#include <kernelmill/support/error.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE void throw_error(fmt::string_view format, fmt::format_args arguments) {
    throw error(fmt::vformat(format, arguments));
}

KERNELMILL_INLINE void throw_internal_error(fmt::string_view format, fmt::format_args arguments) {
    throw internal_error("internal error: " + fmt::vformat(format, arguments));
}

} // namespace kernelmill::detail
