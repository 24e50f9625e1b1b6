#include <kernelmill/generate/fitting.hpp>
#include <kernelmill/graph/stage.hpp>
#include <kernelmill/tiling/program_tiling.hpp>

namespace kernelmill::detail {

/// A shallower sum costs least, so the dimensions that the output lacks go first; then the longest.
inline std::optional<tiling> with_smaller_tile(kernel_outline const& kernel, target_info const& gpu,
                                               tiling const& cut) {
    std::optional<tiling> best;
    std::pair best_rank{false, 0};
    for (int const number : members(cut.open_tiles)) {
        tiling halved = cut;
        halved.tile.at(number) /= 2;
        std::pair const rank{!kernel.output.contains(number), cut.tile.at(number)};
        if (halved.tile.at(number) > 0 && rank > best_rank && !check_tiling(kernel, gpu, halved)) {
            best = halved;
            best_rank = rank;
        }
    }
    return best;
}

/// A graph that a user's pass has broken may fail only in a later one.
inline void blame_user_passes(definition const& source, internal_error const& broken) {
    std::string names;
    for (auto const& added : source.passes) {
        names += (names.empty() ? "\"" : ", \"") + added->name + '"';
    }
    if (std::string_view const fault = broken.what(); !names.empty()) {
        fail("the graph is broken; check the edits of {}{}", names, fault.substr(fault.find(':')));
    }
}

/// A smaller tile keeps every tensor's access class true.
KERNELMILL_INLINE program generate_fitting(definition const& source, target gpu, tiling cut,
                                           function_ref<program(tiling const&)> generate) {
    auto const shrink = [&] {
        std::optional<tiling> const smaller = source.program
                                                  ? smaller_program_tiling(source, describe(gpu), cut)
                                                  : with_smaller_tile(outline_of(source), describe(gpu), cut);
        if (!smaller) {
            throw;
        }
        cut = *smaller;
    };
    for (;;) {
        try {
            return generate(cut);
        } catch (internal_error const& broken) {
            blame_user_passes(source, broken);
            throw;
        } catch (tile_too_large const&) {
            shrink();
        } catch (kernel_too_large const& refused) {
            if (!refused.for_scalars || std::exchange(cut.frugal, true)) {
                shrink();
            }
        }
    }
}

} // namespace kernelmill::detail
