#include <kernelmill/runtime/caches/tuned_definitions.hpp>
#include <kernelmill/tuning/definition_subject.hpp>
#include <kernelmill/tuning/tune.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE tuning_result tune_definition(definition const& source, program_generator generator,
                                                device const& where, tuning_options const& options,
                                                argument_span arguments) {
    definition_subject call(source, generator, where, options.schedule, arguments.all);
    problem_parts const parts = parts_of(source, arguments.all);
    return search_and_keep(where, call.subject, call.bench, options,
                           tuning_problem{source.name, {parts.begin(), parts.size()}});
}

} // namespace kernelmill::detail
