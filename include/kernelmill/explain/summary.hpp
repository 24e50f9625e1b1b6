// A step's figures in words, for both the text and the page. For `.ipp` files only.
#pragma once

#include <kernelmill/emulator/timing/summary.hpp>
#include <kernelmill/explain/explanation.hpp>
#include <kernelmill/tuning/schedule_text.hpp>

namespace kernelmill::detail {

inline constexpr std::string_view left_to_driver =
    "not known; explain the call on a device, whose driver allocates registers";

inline std::string occupancy_text(step_explanation const& step) {
    target_info const& gpu = describe(step.code.target());
    if (!step.occupancy) {
        return gpu.isa == instruction_set::ptx ? std::string(left_to_driver)
                                               : fmt::format("not modelled for {}", gpu.name);
    }
    int const workgroups = step.occupancy->workgroups;
    return fmt::format("{} workgroup{} on a {}, {} waves; limited by {}", workgroups, workgroups == 1 ? "" : "s",
                       step.code.resources().compute_units == 1 ? "compute unit" : "WGP",
                       workgroups * step.code.resources().work_items / gpu.wave_size,
                       fmt::to_string(fmt::join(step.occupancy->limits, " and ")));
}

inline std::string registers_text(step_explanation const& step) {
    resources const used = step.code.resources();
    if (describe(step.code.target()).isa != instruction_set::ptx) {
        return fmt::format("{} vector, {} accumulator, {} scalar", used.vector_registers, used.accumulator_registers,
                           used.scalar_registers);
    }
    if (!step.registers) {
        return std::string(left_to_driver);
    }
    int const spilled = step.spilled_bytes.value_or(0);
    return fmt::format(
        "{} for each work-item at the start; {}", *step.registers,
        spilled == 0 ? "none is spilled"
                     : fmt::format("{} bytes are spilled, which smaller tiles or more waves would avoid", spilled));
}

inline std::string bound_text(work_bound const& bound) {
    std::string const memory =
        fmt::format("{:.4g} MB take {:.0f} modelled cycles", bound.bytes / 1e6, bound.memory_cycles);
    return bound.operations == 0
               ? memory
               : fmt::format("{}, and {:.4g} GFLOP take {:.0f}; {} sets the bound", memory, bound.operations / 1e9,
                             bound.matrix_cycles,
                             bound.matrix_cycles > bound.memory_cycles ? "the matrix unit" : "memory");
}

inline std::string path_text(operand_path const& operand) {
    return fmt::format("{}: {}{}", operand.name, operand.path,
                       operand.tiles_ahead == 0 ? ""
                                                : fmt::format(", {} tile{} ahead", operand.tiles_ahead,
                                                              operand.tiles_ahead == 1 ? "" : "s"));
}

inline std::vector<emulator::detail::summary_line> summary_of(step_explanation const& step) {
    resources const used = step.code.resources();
    target_info const& gpu = describe(step.code.target());
    std::vector<emulator::detail::summary_line> lines{
        {"kernel", fmt::format("{} for {}: {} workgroup{} of {} work-items", step.code.symbol(), gpu.name,
                               step.workgroups, step.workgroups == 1 ? "" : "s", used.work_items)},
        {"schedule", schedule_text(step.code.schedule())},
        {"registers", registers_text(step)},
        {"LDS", fmt::format("{} of {} bytes", used.lds_bytes, gpu.lds_bytes)},
        {"occupancy", occupancy_text(step)},
        {"least work", bound_text(step.bound)}};
    if (!step.cause.empty()) {
        lines.insert(lines.begin() + 1, {"own step", step.cause});
    }
    if (step.workgroups != 0 && std::cmp_less(2 * step.workgroups, gpu.compute_units)) {
        lines.push_back(
            {"idle", fmt::format("most of the {} compute units get no workgroup; smaller tiles or a split give more",
                                 gpu.compute_units)});
    }
    for (operand_path const& operand : step.operands) {
        lines.push_back({"data", path_text(operand)});
        if (!operand.cause.empty()) {
            lines.push_back({"  slow because", operand.cause});
            lines.push_back({"  to mend it", operand.remedy});
        }
    }
    if (step.timing) {
        std::ranges::move(emulator::detail::summary_of(*step.timing), std::back_inserter(lines));
        lines.push_back({"whole launch",
                         fmt::format("{} modelled cycles on {} compute units", step.launch_cycles, gpu.compute_units)});
    } else {
        lines.push_back({"not modelled", step.not_modelled});
    }
    return lines;
}

inline std::vector<std::pair<std::string_view, double>> pass_times_of(step_explanation const& step) {
    std::vector<std::pair<std::string_view, double>> times;
    times.reserve(step.passes.size() + 1);
    for (pass_graph const& pass : step.passes) {
        times.emplace_back(pass.pass, pass.milliseconds);
    }
    times.emplace_back("(back end)", step.back_end_milliseconds);
    return times;
}

} // namespace kernelmill::detail
