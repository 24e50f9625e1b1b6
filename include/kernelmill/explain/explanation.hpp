// What is known of the kernels that serve one call, as plain data.
#pragma once

#include <kernelmill/emulator/timing/figures.hpp>
#include <kernelmill/generate/inspect.hpp>

namespace kernelmill {
namespace detail {

/// How the tiles of one kind lie in the work-items' registers.
struct tile_map {
    /// The number of the first such tile in the last graph.
    std::uint32_t coordinate = 0;
    element_type type{};
    bool holds_sums = false;
    /// By the layout's axis.
    lean_vector<std::string> dimensions;
    lane_layout layout;
};

} // namespace detail

struct occupancy {
    /// On one compute unit at a time, or on a WGP if the code's `resources` have two.
    int workgroups = 0;
    /// Those of "wave slots", "vector registers", "LDS" and "scalar registers" that allow no more.
    std::vector<std::string> limits = {};
};

/// How an operand of a contraction reaches the matrix unit, or how a tensor is read or written otherwise.
struct operand_path {
    /// In the definition's names.
    std::string name;
    std::string path;
    /// How many tiles are on their way while one is in use.
    int tiles_ahead = 0;
    /// If the target has a faster path: why it was not taken, and the change that would take it. Else both are empty.
    std::string cause = {};
    std::string remedy = {};
};

/// The waves that do one part of the work.
struct wave_role {
    std::string name;
    int waves = 0;
};

/// The least that a step must do, and the time that each would take at the target's peak rates, in modelled cycles.
struct work_bound {
    /// Each element of each view, once.
    double bytes = 0;
    /// Two for each product of its contractions, if every tile is visited.
    double operations = 0;
    double memory_cycles = 0;
    double matrix_cycles = 0;
};

struct step_explanation {
    program code;
    /// In the launch.
    std::uint32_t workgroups = 0;
    /// For every AMD target but gfx1250, and from an NVIDIA device's driver.
    std::optional<kernelmill::occupancy> occupancy = {};
    /// Of the first workgroup. If it is absent, `not_modelled` says why.
    std::optional<emulator::modelled_timing> timing = {};
    std::string not_modelled = {};
    /// Modelled, for the whole launch: those of `timing` for each round of workgroups. 0 without a `timing`.
    std::int64_t launch_cycles = 0;
    std::vector<pass_graph> passes = {};
    /// From the last pass to the text.
    double back_end_milliseconds = 0;
    /// In a definition of several steps, why this is one of its own.
    std::string cause = {};
    std::vector<operand_path> operands = {};
    std::vector<wave_role> roles = {};
    work_bound bound = {};
    /// Of one work-item, from an NVIDIA device's driver.
    std::optional<int> registers = {};
    std::optional<int> spilled_bytes = {};
    /// Not for users.
    std::vector<detail::tile_map> tile_maps = {};
};

struct explanation {
    /// In the order in which they run.
    std::vector<step_explanation> steps;

    /// Of all the steps, to compare schedules by. Nothing unless each that is launched has a `timing`.
    std::optional<std::int64_t> modelled_cycles() const {
        std::int64_t cycles = 0;
        for (step_explanation const& step : steps) {
            if (step.workgroups != 0 && !step.timing) {
                return std::nullopt;
            }
            cycles += step.launch_cycles;
        }
        return cycles;
    }
};

} // namespace kernelmill
