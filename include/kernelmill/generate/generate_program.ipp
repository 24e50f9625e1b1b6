#include <kernelmill/generate/back_ends.hpp>
#include <kernelmill/generate/fitting.hpp>
#include <kernelmill/generate/generate_program.hpp>
#include <kernelmill/support/ieee.hpp>

namespace kernelmill::detail {

template <class Kinds, pipeline_set Pipelines>
program generate_program(definition const& source, target gpu, code_key const& key, pass_observer const& observer) {
    default_float_environment const ieee;
    return generate_fitting(source, gpu, key.tiling, [&](kernel_tiling const& tiling) {
        using functions = kinds_in<costly_functions, Kinds>;
        return generate_from_tiled<expression_kinds<functions>, Pipelines>(tile_definition(
            defined_graph<Kinds>{open_graph(source, gpu, tiling, key.classes, expand_function<functions>), observer}));
    });
}

#ifdef KERNELMILL_SEPARATE_COMPILATION
template program generate_program<>(definition const&, target, code_key const&, pass_observer const&);
#endif

} // namespace kernelmill::detail
