#include <kernelmill/generate/fitting.hpp>
#include <kernelmill/passes/pass.hpp>
#include <kernelmill/schedule/shrinking.hpp>

#include <exception>

namespace kernelmill::detail {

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
KERNELMILL_INLINE program generate_fitting(definition const& source, target gpu, kernel_tiling tiling,
                                           function_ref<program(kernel_tiling const&)> generate) {
    // The last with the waves that were chosen first, as it says most.
    std::exception_ptr refusal;
    int const first_waves = tiling.wave_count();
    auto const shrink = [&] {
        refusal =
            !refusal || (tiling.wave_count() == first_waves && !tiling.frugal) ? std::current_exception() : refusal;
        std::optional<kernel_tiling> const smaller = smaller_tiling(
            source, outline_of(source), for_kernel(describe(gpu), tiling.options, tiling.in_lanes), tiling);
        if (smaller) {
            tiling = *smaller;
        } else if (std::exchange(tiling.frugal, true) && std::exchange(tiling.stages_all_operands, true)) {
            std::rethrow_exception(refusal);
        }
    };
    for (;;) {
        try {
            return generate(tiling);
        } catch (internal_error const& broken) {
            blame_user_passes(source, broken);
            throw;
        } catch (tile_too_large const&) {
            shrink();
        } catch (kernel_too_large const& refused) {
            if (!refused.for_scalars || std::exchange(tiling.frugal, true)) {
                shrink();
            }
        }
    }
}

} // namespace kernelmill::detail
