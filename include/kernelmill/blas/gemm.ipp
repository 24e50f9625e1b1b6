#include <kernelmill/blas/gemm.hpp>
#include <kernelmill/blas/gemm_cache.hpp>
#include <kernelmill/runtime/compile.hpp>

namespace kernelmill {
namespace detail {

/// Just these, so that a program with only GEMMs has no code for the rest of the language.
using gemm_terms = kinds_plus<
    kind_set<term::tensor, term::scalar, term::constant, term::cast, term::apply, term::contraction, term::reduction>,
    costly_functions>;

KERNELMILL_INLINE program_generator gemm_generator() { return generator_for<gemm_terms>; }

KERNELMILL_INLINE executable compile_gemm(gemm_kind const& kind, device const& where, schedule const& wanted) {
    return {definition_of(define_gemm(kind)), gemm_generator(), where, wanted};
}

inline executable const& cached_gemm(device const& where, gemm_call const& call, schedule const& wanted) {
    return gemm_cache::of(where).kernel_for(where, call.which(), wanted);
}

KERNELMILL_INLINE generation_statistics gemm_statistics(device const& where, gemm_problem const& problem,
                                                        gemm_operands const& operands, schedule const& wanted) {
    return cached_gemm(where, gemm_call(problem, operands, &driver_of(where)), wanted).statistics();
}

KERNELMILL_INLINE launch_plan plan_gemm(target gpu, gemm_problem const& problem, gemm_operands const& operands,
                                        schedule const& wanted, driver const* user) {
    gemm_call const call(problem, operands, user);
    return plan_launch(definition_of(define_gemm(call.kind())), gemm_generator(), gpu, wanted, call.arguments(), 0,
                       user);
}

} // namespace detail

KERNELMILL_INLINE void gemm(device const& where, gemm_problem const& problem, gemm_operands const& operands,
                            gemm_options const& options) {
    detail::gemm_call const call(problem, operands, &driver_of(where));
    detail::cached_gemm(where, call, options.schedule)(on(options.stream, options.workspace), call.arguments());
}

KERNELMILL_INLINE program prepare_gemm(device const& where, gemm_problem const& problem, gemm_operands const& operands,
                                       gemm_options const& options) {
    detail::gemm_call const call(problem, operands, &driver_of(where));
    return detail::cached_gemm(where, call, options.schedule)
        .prepare(on(options.stream, options.workspace), call.arguments());
}

} // namespace kernelmill
