// Watches the generator make each step's code, and has the timing model run it.
#include <kernelmill/analysis/dot.hpp>
#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/emulator/timing/occupancy.hpp>
#include <kernelmill/explain/explain.hpp>
#include <kernelmill/explain/operand_paths.hpp>
#include <kernelmill/explain/summary.hpp>
#include <kernelmill/explain/work_bound.hpp>
#include <kernelmill/runtime/memory/overlap.hpp>
#include <kernelmill/support/wall_clock.hpp>

#ifdef KERNELMILL_HAS_LLVM
#include <kernelmill/emulator/timing.hpp>
#include <kernelmill/toolchain/encoder.hpp>
#endif

#include <cstring>
#include <utility>

namespace kernelmill {
namespace detail {

/// One for each type and layout that the graph's operations use.
inline std::vector<tile_map> tile_maps_of(kernel_graph const& data) {
    std::vector<tile_map> maps;
    tracer const trace(data);
    for (trace_event const& event : trace.events()) {
        if (!data.is<coord::tile>(event.of)) {
            continue;
        }
        auto const& tile = data.at<coord::tile>(event.of);
        auto const is_alike = [&](tile_map const& map) { return map.type == tile.type && map.layout == tile.layout; };
        if (tile.dimensions == 0 || tile.layout.lanes.empty() || std::ranges::any_of(maps, is_alike)) {
            continue;
        }
        maps.push_back({event.of.index, tile.type, tile.accumulator_group > 0, data.source->dimensions, tile.layout});
    }
    return maps;
}

inline void watch_passes(step_explanation& step, int number, launch_plan const& plan) {
    launch_plan::origin const& origin = plan.origins.at(number);
    wall_clock since_last_pass;
    path_finder finder;
    plan.generator(origin.source, step.code.target(), origin.key, [&](std::string_view pass, kernel_graph const& data) {
        // A kernel that did not fit starts again.
        if (data.history.size() == 1) {
            step.passes.clear();
        }
        step.passes.push_back({std::string(pass), to_dot(data), number, data.history.back().second});
        step.tile_maps = tile_maps_of(data);
        finder.watch(pass, data);
        since_last_pass = {};
    });
    step.back_end_milliseconds = since_last_pass.milliseconds();
    step.operands = std::move(finder.paths);
    step.roles = std::move(finder.roles);
}

inline occupancy occupancy_by(std::span<emulator::detail::occupancy_limit const> limits) {
    occupancy found{emulator::detail::fitting_workgroups(limits)};
    for (emulator::detail::occupancy_limit const& limit : limits) {
        if (limit.workgroups == found.workgroups) {
            found.limits.emplace_back(limit.resource);
        }
    }
    return found;
}

/// Null if the model has none.
inline emulator::detail::processor_timing const* timing_of(target gpu) {
    namespace model = emulator::detail;
    auto const* const found = std::ranges::find(model::processor_timings, name_of(gpu), &model::processor_timing::name);
    return found != std::end(model::processor_timings) ? found : nullptr;
}

inline std::optional<occupancy> occupancy_of(program const& code) {
    namespace model = emulator::detail;
    target_info const& gpu = describe(code.target());
    // AGPRs start at a multiple of 4. VCC, FLAT_SCRATCH and XNACK_MASK take six more scalar registers.
    resources const used = code.resources();
    model::kernel_needs const needs{used.work_items / gpu.wave_size,
                                    (used.vector_registers + 3) / 4 * 4 + used.accumulator_registers,
                                    used.scalar_registers + 6, used.lds_bytes};
    model::processor_timing const* const processor = timing_of(gpu.which);
    if (processor == nullptr) {
        return std::nullopt;
    }
    return occupancy_by(
        model::occupancy_limits(*std::ranges::find(model::architectures, gpu.name, &model::architecture::name),
                                *processor, used.compute_units == 2, needs));
}

#ifdef KERNELMILL_HAS_LLVM
/// Each buffer moves to memory of its own, and keeps its alignment. That holds zeros, but for the call's own tensors if
/// there is a device to read them from. Only the pages that are written cost memory.
inline emulator::modelled_timing run_model(program const& code, launch const& given, launch_plan::origin const& origin,
                                           driver* owner) {
    constexpr std::uint64_t buffer_bytes = 1ULL << 38U;
    launch filled = given;
    emulator::memory memory;
    for (std::size_t at = 0; at < data_of(code).sources.size(); ++at) {
        kernel_frame::argument const& argument = data_of(code).frame.arguments[at];
        if (argument.how == kernel_frame::argument::passed::as_buffer) {
            std::uint64_t address = 0;
            std::memcpy(&address, &filled.arguments.at(argument.offset), sizeof address);
            address = memory.allocate(buffer_bytes) + address % 256;
            std::memcpy(&filled.arguments.at(argument.offset), &address, sizeof address);
            if (int const tensor = data_of(code).sources[at].tensor;
                owner != nullptr && tensor >= 0 && origin.tensors[tensor].argument >= 0) {
                element_type const type = origin.source.tensors[tensor].type;
                std::vector<std::byte> contents(spanned_elements(footprint(origin.views[tensor], type)) *
                                                bytes_of(type));
                if (!contents.empty()) {
                    owner->read(origin.views[tensor].address, contents);
                    memory.write(address, contents);
                }
            }
        }
    }
    emulator::code_object const object(memory, assemble_generated(code.text(), name_of(code.target())));
    return model_timing(object, code.symbol(),
                        {{filled.workgroups, 1, 1}, {filled.work_items, 1, 1}, filled.dynamic_lds_bytes},
                        std::span(filled.arguments).first(filled.argument_bytes));
}
#else
[[noreturn]] inline emulator::modelled_timing run_model(program const& /*code*/, launch const& /*filled*/,
                                                        launch_plan::origin const& /*origin*/, driver* /*owner*/) {
    fail("this program was built without kernelmill::llvm, which the timing model needs");
}
#endif

inline void model_step(step_explanation& step, launch const& filled, launch_plan::origin const& origin, driver* owner) {
    if (timing_of(step.code.target()) == nullptr) {
        step.not_modelled = fmt::format("there is no timing model of {}", name_of(step.code.target()));
    } else if (filled.workgroups == 0) {
        step.not_modelled = "this call does not launch it";
    } else {
        try {
            step.timing = run_model(step.code, filled, origin, owner);
            step.launch_cycles = emulator::detail::launch_cycles(*step.timing, filled.workgroups,
                                                                 describe(step.code.target()).compute_units);
        } catch (internal_error const&) {
            throw;
        } catch (error const& stopped) {
            // Zeros may fail a kernel's own check, keep its loop going for ever, or scatter to one place.
            step.not_modelled =
                fmt::format("on {}: {}", owner != nullptr ? "these tensors" : "tensors of zeros", stopped.what());
        }
    }
}

/// Intermediates come first, and then a step for each set of dimensions that stores go over.
inline std::string cause_of(launch_plan const& plan, launch_plan::origin const& step) {
    std::string const& stored = step.source.tensors[step.source.stores.front().tensor].name;
    if (!step.cause.empty()) {
        return fmt::format("it writes \"{}\" for a later step: {}", stored, step.cause);
    }
    return ranges::count(plan.origins, std::string_view{}, &launch_plan::origin::cause) == 1
               ? ""
               : fmt::format("it stores \"{}\", and the stores of one kernel go over the same dimensions and take at "
                             "most {} tensors",
                             stored, most_tensors);
}

inline void ask_driver(step_explanation& step, driver& owner, launch const& filled) {
    std::optional<compiled_usage> const used = owner.load(step.code)->usage(filled);
    if (!used) {
        return;
    }
    step.registers = used->registers;
    step.spilled_bytes = used->local_bytes;
    step.occupancy = {used->workgroups_on_unit};
    // The driver keeps 1 KiB of LDS for each workgroup, and hands registers out in eights.
    target_info const& gpu = describe(step.code.target());
    std::int64_t const more = used->workgroups_on_unit + 1;
    if (more * round_up(used->registers, 8) * filled.work_items > gpu.unit_registers) {
        step.occupancy->limits.emplace_back("vector registers");
    }
    if (more * (filled.dynamic_lds_bytes + 1024) > gpu.lds_bytes + 1024) {
        step.occupancy->limits.emplace_back("LDS");
    }
    if (step.occupancy->limits.empty()) {
        step.occupancy->limits.emplace_back("wave slots");
    }
}

KERNELMILL_INLINE explanation explain_plan(launch_plan const& plan, driver* owner) {
    explanation explained;
    for (int number = 0; program const& code : plan.code.steps()) {
        launch const& filled = plan.launches.at(number);
        launch_plan::origin const& origin = plan.origins.at(number);
        step_explanation step{code, filled.workgroups, occupancy_of(code)};
        watch_passes(step, number++, plan);
        model_step(step, filled, origin, owner);
        step.bound = bound_of(origin, owner != nullptr ? owner->identity().described() : describe(code.target()));
        step.cause = cause_of(plan, origin);
        if (owner != nullptr && filled.workgroups != 0 && describe(code.target()).isa == instruction_set::ptx) {
            ask_driver(step, *owner, filled);
        }
        explained.steps.push_back(std::move(step));
    }
    return explained;
}

} // namespace detail

KERNELMILL_INLINE std::string to_string(explanation const& explained) {
    std::string text;
    for (step_explanation const& step : explained.steps) {
        text += (text.empty() ? "" : "\n") + text_of(detail::summary_of(step));
        auto times = detail::pass_times_of(step);
        std::sort(times.begin(), times.end(), [](auto one, auto other) { return one.second > other.second; });
        double total = 0;
        for (auto const& time : times) {
            total += time.second;
        }
        text +=
            fmt::format("{:17}{:.2f} ms on the host; the slowest are {} with {:.2f} and {} with {:.2f}\n", "generation",
                        total, times.at(0).first, times.at(0).second, times.at(1).first, times.at(1).second);
    }
    return text;
}

} // namespace kernelmill
