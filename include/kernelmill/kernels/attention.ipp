#include <kernelmill/kernels/attention.hpp>
#include <kernelmill/kernels/attention/launches.hpp>
#include <kernelmill/kernels/attention/schedule.hpp>
#include <kernelmill/runtime/caches/device_cache.hpp>
#include <kernelmill/runtime/caches/kernel_cache.hpp>

namespace kernelmill::detail {

inline std::optional<program> serve_attention(device const& where, attention_operands const& operands,
                                              attention_options const& options, bool runs) {
    attention_call call(operands, options);
    schedule const wanted =
        attention_schedule(driver_of(where).identity().described(), call.kind, call.shape, options.schedule);
    auto const make = [](attention_kind const& kind, device const& owner, schedule const& chosen) {
        return compiled_attention(kind, owner, chosen);
    };
    return cache_of(where)
        .entry<kernel_cache<attention_kind, compiled_attention>>()
        .find_or_compile(where, call.kind, wanted, make)
        .serve(where, call, operands.extra, on(options.stream, options.workspace), runs);
}

} // namespace kernelmill::detail

namespace kernelmill {

KERNELMILL_INLINE void attention(device const& where, attention_operands const& operands,
                                 attention_options const& options) {
    detail::with_tuned_schedule(where, operands, options, detail::attention_problem,
                                [](auto const&... call) { detail::serve_attention(call..., true); });
}

KERNELMILL_INLINE program prepare_attention(device const& where, attention_operands const& operands,
                                            attention_options const& options) {
    return detail::with_tuned_schedule(where, operands, options, detail::attention_problem, [](auto const&... call) {
        return detail::serve_attention(call..., false).value();
    });
}

} // namespace kernelmill
