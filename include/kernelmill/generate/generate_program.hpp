// From a definition through the passes and a back end to a program.
#pragma once

#include <kernelmill/generate/generator.hpp>

namespace kernelmill::detail {

/// `Kinds` are the kinds of term and the costly functions that `source` can hold. With all of them, it serves
/// definitions made at run time.
template <class Kinds = definition_kinds, pipeline_set Pipelines = all_pipelines>
program generate_program(definition const& source, target gpu, code_key const& key, pass_observer const& observer = {});

#ifdef KERNELMILL_SEPARATE_COMPILATION
extern template program generate_program<>(definition const&, target, code_key const&, pass_observer const&);

/// All kernels share the instantiation that is compiled apart.
template <class Kinds, pipeline_set Pipelines = all_pipelines>
inline constexpr program_generator generator_for = generate_program<>;
#else
template <class Kinds, pipeline_set Pipelines = all_pipelines>
inline constexpr program_generator generator_for = generate_program<Kinds, Pipelines>;
#endif

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/generate/generate_program.ipp>
#endif
