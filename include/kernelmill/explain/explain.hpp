// Explains the code that would serve a call: docs/explain.md. kernelmill.hpp leaves this out.
#pragma once

#include <kernelmill/blas/gemm.hpp>
#include <kernelmill/explain/explanation.hpp>
#include <kernelmill/runtime/compile.hpp>

namespace kernelmill {
namespace detail {

/// `owner` is the device that holds the call's tensors, if any does.
KERNELMILL_INLINE explanation explain_plan(launch_plan const& plan, driver* owner = nullptr);

/// A target, for a call whose views are never read; or a device.
class explained_on {
public:
    explained_on(target gpu) : gpu_(gpu) {}
    explained_on(device const& where) : gpu_(where.target()), owner_(&driver_of(where)) {}

    explanation explain(definition source, program_generator generator, schedule const& wanted,
                        argument_span arguments) const {
        return explain_plan(plan_launch(std::move(source), generator, gpu_, wanted, arguments, 0, owner_), owner_);
    }
    explanation explain(gemm_problem const& problem, gemm_operands const& operands, schedule const& wanted) const {
        return explain_plan(plan_gemm(gpu_, problem, operands, wanted, owner_), owner_);
    }

private:
    target gpu_;
    driver* owner_ = nullptr;
};

/// The result of a call whose mistake was reported; never defined, as that program does not compile.
explanation explanation_after(reported);

} // namespace detail

/// The arguments are those of a call. `where` is a target or a device. With a target no view is read, and addresses
/// matter only for alignment and overlap. None is ever written.
template <std::same_as<dynamic> Kernel>
explanation explain(Kernel const& kernel, detail::explained_on where, schedule const& wanted,
                    detail::argument_span arguments) {
    return where.explain(detail::definition_of(kernel), detail::generate_program<>, wanted, arguments);
}

/// What has `any_type` takes the type of its argument.
template <detail::typed::kernel_or_reported Kernel, class... Bindings>
explanation explain(Kernel const& kernel, detail::explained_on where, schedule const& wanted,
                    Bindings const&... bindings) {
    if constexpr (detail::any_reported<Kernel, Bindings...>) {
        return detail::explanation_after({});
    } else {
        auto const arguments = detail::typed::arguments_of<Kernel>(bindings...);
        return where.explain(detail::typed::expand_for(kernel, arguments),
                             detail::generator_for<typename Kernel::kinds>, wanted, arguments);
    }
}

inline explanation explain_gemm(detail::explained_on where, gemm_problem const& problem, gemm_operands const& operands,
                                schedule const& wanted = {}) {
    return where.explain(problem, operands, wanted);
}

/// A few lines for each step.
KERNELMILL_INLINE std::string to_string(explanation const& explained);

/// One HTML page that loads nothing else.
KERNELMILL_INLINE std::string to_html(explanation const& explained);

} // namespace kernelmill

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/explain/explain.ipp>
#include <kernelmill/explain/report.ipp>
#endif
