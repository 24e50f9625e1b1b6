#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/schedule/choose_tiling.hpp>
#include <kernelmill/schedule/chooser.hpp>
#include <kernelmill/schedule/explain_refusal.hpp>
#include <kernelmill/schedule/program_distribution.hpp>
#include <kernelmill/schedule/program_races.hpp>
#include <kernelmill/schedule/program_tiling.hpp>
#include <kernelmill/schedule/shrinking.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

inline bool is_plain_product(definition const& source, kernel_outline const& outline) {
    tile_program const& program = *source.program;
    int const summed = program.split.dimension;
    if (summed < 0 || program.split.has_rule || outline.products.empty() || outline.reduced >= 0 ||
        outline.products.size() != program.outline.products.size() || program.outline.branches ||
        program.outline.ranged != 0 || program.outline.work_item >= 0 || !program.demands.contested.empty() ||
        !program.demands.seen.empty() || program.demands.reduced != 0 ||
        (set_of(program.grid) | only(summed)) != only(static_cast<int>(source.dimensions.size())) - 1 ||
        (program.outline.whole | (only(summed) & ~program.outline.sized)) != 0 ||
        ranges::count(program.body, statement_kind::tile_loop, &statement::what) != 1 ||
        ranges::count(program.variables, variable_home::lds, &variable_declaration::home) != 0) {
        return false;
    }
    tile_product const& first = program.outline.products.front();
    lean_vector<statement> const& loop = program.body[program.split.position].body;
    auto const is_summed_in_loop = [&](tile_product const& product) {
        return product.outer == first.outer && product.inner == first.inner &&
               ranges::any_of(loop, [&](statement const& next) {
                   auto const* sum = next.what == statement_kind::write
                                         ? held_if<term::apply>(source.terms[next.value].kind)
                                         : nullptr;
                   return sum != nullptr && sum->operands.contains(product.term);
               });
    };
    auto const is_gathered = [&](tensor_declaration const& tensor) { return tensor.indexed != 0; };
    return summed_dimension(outline) == summed && loop.size() == outline.products.size() &&
           ranges::all_of(program.outline.products, is_summed_in_loop) && ranges::none_of(source.tensors, is_gathered);
}

/// A program that is one loop of contractions and an epilogue has the candidates, and the model of time, of that
/// outline.
inline std::optional<kernel_tiling> plain_product_tiling(definition const& source, kernel_outline const& outline,
                                                         target_info const& gpu, schedule wanted,
                                                         extents_by_dimension const* extents) {
    if (!is_plain_product(source, outline)) {
        return std::nullopt;
    }
    for (std::size_t number = 0; number < source.dimensions.size(); ++number) {
        if (int const fixed = source.program->demands.fixed.at(number); fixed != 0) {
            if (setting const given = wanted.settings.find(source.dimensions[number]).tile;
                given.given && given.value != fixed) {
                return std::nullopt;
            }
            wanted = wanted.tile(dimension_value{source.dimensions[number], fixed});
        }
    }
    tiling_choice const choice = choose_tiling(outline, gpu, wanted, extents);
    tile_product const& first = source.program->outline.products.front();
    bool const agrees =
        (only(choice.tiling.along_m) | only(choice.tiling.along_n)) == (only(first.outer) | only(first.inner));
    return !choice.refused && agrees ? std::optional{choice.tiling} : std::nullopt;
}

inline kernel_tiling statement_tiling(definition const& source, kernel_outline const& outline, target_info const& gpu,
                                      schedule const& wanted, extents_by_dimension const* extents) {
    auto const choose = [&](bool in_lanes) {
        target_info const seen = for_kernel(gpu, wanted.options(), in_lanes);
        kernel_tiling tiling = choose_program_tiling(source, outline, seen, wanted, extents);
        distribute_program(source, outline, seen, extents, tiling);
        tiling.in_lanes = in_lanes;
        return tiling;
    };
    if (uses_double_mma(outline, gpu)) {
        try {
            return choose(false);
        } catch (error const&) {
            return choose(true);
        }
    }
    return choose(false);
}

KERNELMILL_INLINE kernel_tiling legal_tiling(definition const& source, kernel_outline const& outline,
                                             target_info const& gpu, schedule const& wanted,
                                             extents_by_dimension const* extents) {
    if (source.program && !check_ranges(outline, wanted) && !check_support(outline, gpu, wanted.options())) {
        if (std::optional<kernel_tiling> const plain = plain_product_tiling(source, outline, gpu, wanted, extents)) {
            return *plain;
        }
        return statement_tiling(source, outline, gpu, wanted, extents);
    }
    tiling_choice const choice = choose_tiling(outline, gpu, wanted, extents);
    if (choice.refused) {
        throw error(explain_refusal(outline, gpu, choice));
    }
    return choice.tiling;
}

KERNELMILL_INLINE void check_for_any_call(definition const& source, kernel_outline const& outline,
                                          target_info const& gpu, schedule const& wanted) {
    if (!source.program) {
        return;
    }
    tile_program const& program = *source.program;
    for (int number = 0; number < std::ssize(source.dimensions); ++number) {
        std::string const& name = source.dimensions[number];
        if ((program.outline.whole & only(number)) != 0 && !wanted.settings.find(name).tile.given &&
            program.demands.fixed.at(number) == 0) {
            fail("no loop of kernel \"{}\" goes over the tiles of \"{}\", so its code depends on that extent; give the "
                 "schedule its tile, or give the sizes to prepare or km::explain",
                 source.name, name);
        }
    }

    kernel_tiling const tiling = legal_tiling(source, outline, gpu, wanted, nullptr);
    if (tiling.whole_tiles != 0) {
        refuse_reduced_tile(source, std::countr_zero(tiling.whole_tiles), "km::generate knows no extents");
    }
    check_tile_races(source, tiling, nullptr);
}

} // namespace kernelmill::detail
