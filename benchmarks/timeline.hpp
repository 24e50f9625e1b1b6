// Lists when the timing model has each of a wave's instructions issue, and what held it up.
#pragma once

#include <kernelmill/emulator/timing.hpp>

#include <CLI/CLI.hpp>

namespace kernelmill::benchmark {

struct timeline_request {
    std::string part;
    std::size_t wave = 0;

    void add_flags(CLI::App& app) {
        app.add_option("--timeline", part, "List a wave's instructions in, before or after the loop")
            ->check(CLI::IsMember({"loop", "before", "after"}));
        app.add_option("--wave", wave, "Whose timeline");
    }
};

/// The wave's steps during the sample iteration, or before or after the loop.
inline void print_timeline(emulator::modelled_timing const& timing, timeline_request const& asked) {
    if (asked.part.empty()) {
        return;
    }
    std::array<std::int64_t, 2> window{0, timing.cycles};
    if (timing.loop && asked.part == "loop") {
        window = {timing.timeline[0][timing.loop->sample[0]].issued, timing.timeline[0][timing.loop->sample[1]].issued};
    } else if (timing.loop && asked.part == "before") {
        window[1] = timing.loop->cycles_before;
    } else if (timing.loop) {
        // The last workgroup may leave the loop long after this one, which leaves it at its last branch back.
        std::vector<emulator::modelled_step> const& steps = timing.timeline[0];
        std::uint32_t const branch = steps[timing.loop->sample[1] - 1].instruction;
        auto const last =
            std::ranges::find(steps.rbegin(), steps.rend(), branch, &emulator::modelled_step::instruction);
        window[0] = timing.workgroups == 1 ? timing.cycles - timing.loop->cycles_after : last->issued + 1;
    }
    for (emulator::modelled_step const& step : timing.timeline.at(asked.wave)) {
        if (step.issued >= window[0] && step.issued < window[1]) {
            emulator::modelled_instruction const& code = timing.instructions[step.instruction];
            fmt::print("{:7} {:18} {}{}\n", step.issued - window[0],
                       step.stalled == 0 ? "" : fmt::format("+{} {}", step.stalled, name_of(step.cause)), code.text,
                       code.lds.conflict_cycles == 0 ? "" : fmt::format("  ; conflicts +{}", code.lds.conflict_cycles));
        }
    }
}

} // namespace kernelmill::benchmark
