// Code for a kernel that is right for every size, stride and alignment. It needs no device.
#pragma once

#include <kernelmill/define/typed/bindings.hpp>
#include <kernelmill/generate/generate_program.hpp>
#include <kernelmill/generate/generator.hpp>
#include <kernelmill/generate/step_call.hpp>
#include <kernelmill/generate/steps.hpp>
#include <kernelmill/schedule/static_schedule.hpp>
#include <kernelmill/support/ieee.hpp>

namespace kernelmill {
namespace detail {

inline program generate_for_any_call(definition const& source, program_generator generator, target gpu,
                                     schedule const& wanted) {
    default_float_environment const ieee;
    step_plan const plan = plan_for_any_call(source, gpu, wanted);
    std::vector<program> codes;
    codes.reserve(plan.steps.size());
    for (step const& part : plan.steps) {
        codes.push_back(generator(part.source, gpu, code_for_any_call(part, gpu), {}));
    }
    return {std::move(codes), plan.main, 0};
}

/// The result of a call whose mistake was reported; never defined, as that program does not compile.
program program_after(reported);

} // namespace detail

template <std::same_as<dynamic> Kernel>
program generate(Kernel const& kernel, target gpu, schedule const& wanted = {}) {
    return detail::generate_for_any_call(detail::definition_of(kernel), detail::generate_program<>, gpu, wanted);
}

/// `types` gives each tensor and scalar of `any_type` its type, as in `a = km::element_type::f16`.
template <detail::typed::kernel_or_reported Kernel, class... Types>
auto generate(Kernel const& kernel, target gpu, schedule const& wanted, Types const&... types) {
    if constexpr (detail::any_reported<Kernel, Types...>) {
        return detail::program_after({});
    } else if constexpr (detail::typed::type_choices<Kernel, Types...> finding; finding.wrong) {
        return detail::program_after(detail::report<decltype(finding)>());
    } else {
        return detail::generate_for_any_call(kernel.expand({{Types::name.view(), types.given}...}),
                                             detail::generator_for<typename Kernel::kinds>, gpu, wanted);
    }
}

template <detail::typed::kernel_or_reported Kernel, class... Types>
    requires(!(std::same_as<Types, schedule> || ...))
auto generate(Kernel const& kernel, target gpu, Types const&... types) {
    return generate(kernel, gpu, schedule{}, types...);
}

/// The compiler checks the schedule, and a header-only unit gets no other target's passes or back end.
template <target Gpu, schedule Wanted = schedule{}, detail::typed::kernel_or_reported Kernel>
auto generate(Kernel const& kernel) {
    if constexpr (detail::any_reported<Kernel>) {
        return detail::program_after({});
    } else if constexpr (detail::typed::type_choices<Kernel> types; types.wrong) {
        return detail::program_after(detail::report<decltype(types)>());
    } else if constexpr (decltype(detail::typed::check_schedule<Kernel, Gpu, Wanted>()) finding; finding.wrong) {
        return detail::program_after(detail::report<decltype(finding)>());
    } else {
        return detail::generate_for_any_call(
            kernel.expand(), detail::generator_for<typename Kernel::kinds, detail::pipeline_of(detail::describe(Gpu))>,
            Gpu, Wanted);
    }
}

} // namespace kernelmill
