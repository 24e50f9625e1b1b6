#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/runtime/caches/tuned_definitions.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE problem_parts parts_of(definition const& source, std::span<argument const> arguments) {
    problem_parts parts;
    for (tensor_declaration const& declared : source.tensors) {
        auto const given =
            ranges::find_if(arguments, [&](argument const& next) { return name_of(next) == declared.name; });
        parts.push_back({declared.name, view_in(*given)});
    }
    return parts;
}

KERNELMILL_INLINE dimension_set binding_tiles(definition const& source) {
    if (!source.program) {
        return 0;
    }
    dimension_set binding = source.program->demands.reduced;
    for (seen_tile const& seen : source.program->demands.seen) {
        binding |= only(seen.dimension);
    }
    return binding;
}

KERNELMILL_INLINE schedule keeping_result(definition const& source, schedule tuned) {
    dimension_set const binding = binding_tiles(source);
    // The waves together set the tile of the work-items.
    int const work_item = source.program ? source.program->outline.work_item : -1;
    bool const sees_waves = work_item >= 0 && (binding & only(work_item)) != 0;
    for (dimension_settings& along : tuned.settings.dimensions) {
        auto const number = ranges::find(source.dimensions, along.name()) - source.dimensions.begin();
        along.tile = (binding & only(static_cast<int>(number))) != 0 ? setting{} : along.tile;
        along.waves = sees_waves ? setting{} : along.waves;
    }
    return tuned;
}

} // namespace kernelmill::detail
