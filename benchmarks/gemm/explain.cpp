// Explains the planned GEMM, and words the figures as JSON.
#include "explain.hpp"

#include <kernelmill/explain/explain.hpp>
#include <kernelmill/explain/summary.hpp>

namespace kernelmill::client {
namespace {

using json = nlohmann::ordered_json;

json loop_json(emulator::modelled_loop const& loop) {
    json stalls = json::object();
    for (auto const& [cause, cycles] : loop.stalls) {
        stalls[name_of(cause)] = cycles;
    }
    json mix;
    for (auto const& [kind, count] : loop.mix) {
        mix[name_of(kind)] = count;
    }
    return {{"iterations", loop.iterations},
            {"cycles_per_iteration", loop.cycles_per_iteration},
            {"matrix_busy", loop.matrix_busy},
            {"bank_conflict_cycles", loop.bank_conflict_cycles},
            {"stalls", stalls},
            {"mix", mix}};
}

json timing_json(emulator::modelled_timing const& timing) {
    return {{"workgroups", timing.workgroups},
            {"cycles", timing.cycles},
            {"matrix_busy", timing.matrix_busy},
            {"loop", timing.loop ? loop_json(*timing.loop) : json()}};
}

} // namespace

void explain(request const& asked, detail::launch_plan const& plan, outcome& done, staged_files& files) {
    if (!asked.explain && !asked.report_file) {
        return;
    }
    explanation explained = detail::explain_plan(plan);
    if (asked.report_file) {
        std::string const page = to_html(explained);
        std::size_t const earlier = files.size();
        files.stage(*asked.report_file, std::as_bytes(std::span(page)));
        if (files.size() == earlier) {
            detail::fail("--report {} is one of the files that --emit writes", *asked.report_file);
        }
        done.written.push_back(*asked.report_file);
    }
    if (asked.explain) {
        done.explained = std::move(explained);
    }
}

json explanation_json(step_explanation const& step) {
    json operands = json::array();
    for (auto const& [name, path, tiles_ahead, cause, remedy] : step.operands) {
        operands.push_back(
            {{"name", name}, {"path", path}, {"tiles_ahead", tiles_ahead}, {"cause", cause}, {"remedy", remedy}});
    }
    return {{"cause", step.cause},
            {"operands", operands},
            {"bound",
             {{"bytes", step.bound.bytes},
              {"operations", step.bound.operations},
              {"memory_cycles", step.bound.memory_cycles},
              {"matrix_cycles", step.bound.matrix_cycles}}},
            {"occupancy", step.occupancy
                              ? json{{"workgroups", step.occupancy->workgroups}, {"limits", step.occupancy->limits}}
                              : json()},
            {"modelled", step.timing ? timing_json(*step.timing) : json()},
            {"not_modelled", step.timing ? json() : json(step.not_modelled)},
            {"pass_ms", detail::pass_times_of(step)}};
}

} // namespace kernelmill::client
