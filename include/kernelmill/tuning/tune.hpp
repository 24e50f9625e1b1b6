// Searches for the fastest schedule of a definition, and keeps what it finds: docs/tuning.md.
#pragma once

#include <kernelmill/runtime/compile.hpp>
#include <kernelmill/tuning/tuning_options.hpp>

namespace kernelmill {
namespace detail {

KERNELMILL_INLINE tuning_result tune_definition(definition const& source, program_generator generator,
                                                device const& where, tuning_options const& options,
                                                argument_span arguments);

/// The result of a call whose mistake was reported; never defined, as that program does not compile.
tuning_result tuning_after(reported);

} // namespace detail

/// Runs candidates on these arguments, into outputs of its own, and times those whose results agree with the untuned
/// one's. From then on the fastest serves such calls of the kernel on this device, if it was compiled with no schedule.
/// It waits for the device.
template <std::same_as<dynamic> Kernel>
tuning_result tune(Kernel const& kernel, device const& where, detail::argument_span arguments,
                   tuning_options const& options = {}) {
    return detail::tune_definition(detail::definition_of(kernel), detail::generate_program<>, where, options,
                                   arguments);
}

template <detail::typed::kernel_or_reported Kernel, class... Bindings>
tuning_result tune(Kernel const& kernel, device const& where, tuning_options const& options,
                   Bindings const&... bindings) {
    if constexpr (detail::any_reported<Kernel, Bindings...>) {
        return detail::tuning_after({});
    } else {
        auto const arguments = detail::typed::arguments_of<Kernel>(bindings...);
        return detail::tune_definition(detail::typed::expand_for(kernel, arguments),
                                       detail::generator_for<typename Kernel::kinds>, where, options, arguments);
    }
}

template <detail::typed::kernel_or_reported Kernel, class... Bindings>
    requires(!(std::same_as<Bindings, tuning_options> || ...))
tuning_result tune(Kernel const& kernel, device const& where, Bindings const&... bindings) {
    return tune(kernel, where, tuning_options{}, bindings...);
}

} // namespace kernelmill

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/tuning/tune.ipp>
#endif
