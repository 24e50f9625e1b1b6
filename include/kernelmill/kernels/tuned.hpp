// What a ready-made kernel's tuned schedule is kept under, and how its calls come by it.
#pragma once

#include <kernelmill/kernels/operand.hpp>
#include <kernelmill/runtime/caches/device_cache.hpp>
#include <kernelmill/runtime/caches/tuned_schedules.hpp>
#include <kernelmill/runtime/device.hpp>

namespace kernelmill::detail {

template <std::size_t Count>
struct ready_problem {
    std::string_view kernel;
    std::array<problem_part, Count> parts;

    operator tuning_problem() const { return {kernel, parts}; }
};

template <class... Parts>
ready_problem<sizeof...(Parts)> problem_named(std::string_view kernel, Parts const&... parts) {
    return {kernel, {parts...}};
}

inline problem_part part_for(std::string_view name, operand const& given) {
    return {name, given ? &data_of(given) : nullptr};
}
inline problem_part part_for(std::string_view name, std::int64_t number) { return {name, nullptr, number}; }

/// Calls `serve` with the options, in which a tuned schedule stands for one that leaves everything out.
template <class Operands, class Options, class Describe, class Serve>
decltype(auto) with_tuned_schedule(device const& where, Operands const& operands, Options const& options,
                                   Describe const& problem_of, Serve const& serve) {
    auto const& slot = cache_of(where).entry<tuned_schedule_slot>();
    tuned_entry const* const tuned =
        slot.may_serve(options.schedule) ? slot.all->find(problem_of(operands, options)) : nullptr;
    if (tuned == nullptr) {
        return serve(where, operands, options);
    }
    Options changed = options;
    changed.schedule = tuned->best;
    return naming_origin(tuned, [&] { return serve(where, operands, changed); });
}

} // namespace kernelmill::detail
