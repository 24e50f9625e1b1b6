#include <kernelmill/blas/gemm_cache.hpp>
#include <kernelmill/blas/schedule_text.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE schedule served_schedule(std::string_view tuned) {
    schedule const best = parse_gemm_schedule(tuned);
    // It serves calls that give no schedule, and so have not asked for another result.
    code_options exact = best.options();
    exact.flush_subnormals = exact.fuse_multiply_adds = exact.ignore_nan = false;
    return best.options(exact);
}

KERNELMILL_INLINE executable const& gemm_cache::kernel_for(device const& where, gemm_case const& which,
                                                           schedule const& wanted) {
    static constexpr schedule left_open{};
    std::scoped_lock const lock(mutex_);
    auto const found = tuned_.find(which);
    if (found == tuned_.end() || wanted != left_open) {
        return kernels_.find_or_compile(where, which.kind, wanted, compile_gemm);
    }
    auto& [best, kernel] = found->second;
    if (kernel == nullptr) {
        try {
            kernel = &kernels_.find_or_compile(where, which.kind, served_schedule(best.text), compile_gemm);
        } catch (error const& refusal) {
            fail("\"{}\", line {}: {}; mend or remove that line, or tune its problem again", best.path, best.line,
                 refusal.what());
        }
    }
    return *kernel;
}

KERNELMILL_INLINE void gemm_cache::set_tuned(gemm_case const& which, tuned_schedule best) {
    std::scoped_lock const lock(mutex_);
    fork_guard const whole;
    tuned_.insert_or_assign(which, tuned{std::move(best)});
}

KERNELMILL_INLINE std::optional<tuned_schedule> gemm_cache::tuned_for(gemm_case const& which) {
    std::scoped_lock const lock(mutex_);
    auto const found = tuned_.find(which);
    return found == tuned_.end() ? std::nullopt : std::optional{found->second.best};
}

KERNELMILL_INLINE std::string gemm_cache::tuning_path() {
    std::scoped_lock const lock(mutex_);
    return tuning_path_;
}

KERNELMILL_INLINE void gemm_cache::set_tuning_path(std::string path) {
    std::scoped_lock const lock(mutex_);
    fork_guard const whole;
    tuning_path_ = std::move(path);
}

} // namespace kernelmill::detail
