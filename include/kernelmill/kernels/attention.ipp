#include <kernelmill/kernels/attention.hpp>
#include <kernelmill/kernels/attention_call.hpp>
#include <kernelmill/kernels/attention_schedule.hpp>
#include <kernelmill/runtime/compile.hpp>
#include <kernelmill/runtime/device_cache.hpp>
#include <kernelmill/runtime/kernel_cache.hpp>

namespace kernelmill::detail {

inline executable compile_attention(attention_kind const& kind, device const& where, schedule const& wanted) {
    return compile(define_attention(kind), where, wanted);
}

inline executable const& cached_attention(device const& where, attention_call const& call, schedule const& wanted) {
    return cache_of(where).entry<kernel_cache<attention_kind>>().find_or_compile(
        where, call.kind, attention_schedule(describe(where.target()), call.kind, call.shape, wanted),
        compile_attention);
}

} // namespace kernelmill::detail

namespace kernelmill {

KERNELMILL_INLINE void attention(device const& where, attention_operands const& operands,
                                 attention_options const& options) {
    detail::attention_call const call(operands, options);
    detail::cached_attention(where, call, options.schedule)(on(options.stream, options.workspace), call.arguments());
}

KERNELMILL_INLINE program prepare_attention(device const& where, attention_operands const& operands,
                                            attention_options const& options) {
    detail::attention_call const call(operands, options);
    return detail::cached_attention(where, call, options.schedule)
        .prepare(on(options.stream, options.workspace), call.arguments());
}

} // namespace kernelmill
