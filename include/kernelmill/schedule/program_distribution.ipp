#include <kernelmill/define/term_queries.hpp>
#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/schedule/program_distribution.hpp>
#include <kernelmill/support/error.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

/// Whether a condition, a bound or a chosen tile could differ between the workgroups along a dimension.
inline bool paths_may_differ(definition const& source, int dimension) {
    lean_vector<term_id> deciding;
    for_each_statement(source.program->body, [&](statement const& next) {
        for (term_id const which : {next.value, next.end}) {
            if (which && next.what != statement_kind::write && next.what != statement_kind::extent) {
                deciding.push_back(which);
            }
        }
    });
    return ranges::any_of(terms_under(source, deciding), [&](term_id which) {
        term_node const& node = source.terms[which];
        auto const* place = held_if<term::place>(node.kind);
        int const variable = accessed_variable(node);
        return (node.dimensions & only(dimension)) != 0 ||
               (place != nullptr && (place->dimension == dimension || place->what == term::place::of::workgroup)) ||
               (variable >= 0 && source.program->variables[variable].home != variable_home::counter);
    });
}

/// The workgroups of a cluster must take the same path, and one whose tile lies past the edge must do nothing.
inline void check_clusters(definition const& source, target_info const& gpu, kernel_tiling const& tiling) {
    tile_program const& program = *source.program;
    for (int number = 0; number < std::ssize(source.dimensions); ++number) {
        int const size = tiling.cluster.at(number);
        if (size <= 1) {
            continue;
        }
        bool stays_in_tile = true;
        for_each_statement(program.body, [&](statement const& next) {
            bool const stores = next.what == statement_kind::write && accessed_tensor(source.terms[next.target]) >= 0;
            stays_in_tile = stays_in_tile && !writes_messages(next.what) &&
                            (!stores || (source.terms[next.target].dimensions & only(number)) != 0);
        });

        std::string_view const obstacle =
            tiling.cluster_size() > gpu.most_cluster ? "the target has none so large"
            : !program.grid.contains(number) || (number != tiling.along_m && number != tiling.along_n)
                ? "that must be a dimension of the grid, and of the first contraction's result"
            : program.outline.branches && paths_may_differ(source, number)
                ? "a branch or a loop may differ along it, so its workgroups may not keep in step"
            : !stays_in_tile ? "it has a check or a print, or a store that lacks that dimension"
                             : "";
        if (!obstacle.empty()) {
            fail("kernel \"{}\" cannot have clusters of {} along \"{}\" on {}: {}", source.name, size,
                 source.dimensions[number], gpu.name, obstacle);
        }
    }
}

/// A rule asks for parts where the grid leaves compute units idle. Each part keeps a few trips.
inline int usual_split(kernel_outline const& outline, target_info const& gpu, extents_by_dimension const& extents,
                       kernel_tiling const& tiling) {
    int const most = 32;
    int const fewest_trips = 4;
    double const tiles = count_tiles(outline, tiling, extents);
    std::int64_t const trips = ceil_divide(extents.at(tiling.summed), tiling.tile.at(tiling.summed));
    int split = 1;
    while (split < most && 2 * split * tiles <= gpu.compute_units && std::int64_t{2} * split * fewest_trips <= trips) {
        split *= 2;
    }
    return split;
}

KERNELMILL_INLINE void distribute_program(definition const& source, kernel_outline const& outline,
                                          target_info const& gpu, extents_by_dimension const* extents,
                                          kernel_tiling& tiling) {
    tile_program const& program = *source.program;
    check_clusters(source, gpu, tiling);
    tiling.summed = program.split.dimension;
    bool const is_split_open = tiling.split == 0;
    tiling.split = std::max(1, tiling.split);
    if (tiling.splits_k() && tiling.summed < 0) {
        fail("kernel \"{}\" cannot be split: {}", source.name, program.split.obstacle);
    }
    if (tiling.streams && program.body[program.split.position].end) {
        fail("kernel \"{}\" cannot have stream-K, as only the device knows the trips of its loop; give a split",
             source.name);
    }
    if (program.split.has_rule && extents != nullptr && is_split_open && !tiling.streams &&
        tiling.options.persistent != persistence::on) {
        tiling.split = usual_split(outline, gpu, *extents, tiling);
    }
    // Producers load for the next tile while this one ends. Tiles that differ in their work are best left to the
    // hardware, which hands them out as compute units come free.
    bool const gains = gpu.producer_waves > 0 && !program.outline.products.empty() && program.outline.looped != 0 &&
                       program.outline.ranged == 0 &&
                       !(program.outline.branches &&
                         ranges::any_of(program.grid, [&](int number) { return paths_may_differ(source, number); }));
    tiling.persistent = persists(tiling, gains || tiling.options.most_workgroups != 0);
}

} // namespace kernelmill::detail
