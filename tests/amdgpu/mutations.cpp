// Deletes or weakens each wait, wait state and barrier of generated kernels, one at a time. The emulator must object:
// that shows both that it would notice a missing one, and that the generator emits none without need.
#include "devices.hpp"
#include "samples.hpp"
#include "tools.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <random>

namespace kernelmill::test {
namespace {

struct mutation {
    std::size_t line = 0;
    std::string replacement;
};

/// With the number that follows `field` changed.
std::string adjusted(std::string line, std::string const& field, int change) {
    std::size_t const start = line.find(field) + field.size();
    std::size_t digits = 0;
    int const number = std::stoi(line.substr(start), &digits, 0);
    return line.replace(start, digits, std::to_string(number + change));
}

std::vector<mutation> mutations_of(std::vector<std::string> const& lines) {
    std::vector<mutation> found;
    for (std::size_t at = 0; at < lines.size(); ++at) {
        std::string const& line = lines[at];
        if (line.starts_with("\ts_wait_loadcnt_dscnt")) {
            found.push_back({at, adjusted(line, "dscnt ", 1 << 8)});
        }
        if (line.starts_with("\ts_wait") || line.starts_with("\ts_nop") || line == "\tv_nop" ||
            line.starts_with("\ts_barrier")) {
            found.push_back({at, ""});
        }
        for (std::string const counter :
             {" vmcnt(", " lgkmcnt(", "loadcnt ", "storecnt ", "dscnt ", "kmcnt ", "xcnt ", "tensorcnt "}) {
            if (line.find(counter) != std::string::npos) {
                found.push_back({at, adjusted(line, counter, 1)});
            }
        }
        if (line.starts_with("\ts_nop") && line != "\ts_nop 0") {
            found.push_back({at, adjusted(line, "s_nop ", -1)});
        }
    }
    return found;
}

/// A kernel, with launches that between them take every path through it.
class test_subject {
public:
    explicit test_subject(sample_kernel const& sample) : gpu_(sample.gpu) {
        // The prologue takes one step more than there are stages, and a turn of the steady loop as many as there are.
        int const step = sample.tile[2];
        for (int steps = step == 0 ? 0 : 4 * sample.stages + 2; steps >= 0; --steps) {
            for (int const rest : {std::max(8, 128 / bits_of(sample.type)), 0}) {
                plans_.push_back(sample.plan(memory_, steps * step + rest));
            }
        }
        // With nothing to sum, other code may be chosen.
        std::string const text = plans_.front().code.text();
        std::erase_if(plans_, [&](detail::launch_plan const& plan) { return plan.code.text() != text; });
        lines = lines_of(text);
    }

    /// What the emulator finds in the changed kernel.
    std::optional<emulator::finding> run(mutation const& change) const {
        std::string text;
        for (std::size_t at = 0; at < lines.size(); ++at) {
            text += (at == change.line ? change.replacement : lines[at]) + '\n';
        }
        emulator::code_object const loaded(memory_, detail::assemble(text, name_of(gpu_)));
        try {
            for (auto const& plan : plans_) {
                detail::launch const& filled = plan.launches.front();
                loaded.launch(plan.code.symbol(), {{filled.workgroups, 1, 1}, {filled.work_items, 1, 1}},
                              std::span{filled.arguments}.first(filled.argument_bytes), {.threads = 1});
            }
        } catch (emulator::finding_error const& found) {
            return found.details();
        }
        return std::nullopt;
    }

    std::vector<std::string> lines;

private:
    target gpu_;
    emulator::memory memory_;
    std::vector<detail::launch_plan> plans_;
};

/// Why the kernel is right without what was changed; empty if that is not known.
std::string excuse(sample_kernel const& sample, std::vector<std::string> const& lines, mutation const& change) {
    auto const next = std::find_if(lines.begin() + static_cast<std::ptrdiff_t>(change.line) + 1, lines.end(),
                                   [](std::string const& line) { return line.starts_with('\t'); });
    bool const awaits_lds = lines[change.line].ends_with("lgkmcnt(0)") || lines[change.line].ends_with("dscnt 0");
    // The emulator's race check follows what orders two accesses, not the order in which it ran them. So its silence on
    // every path shows that a later barrier does the work.
    if (sample.stages > 2 && awaits_lds && next->starts_with("\ts_barrier")) {
        return "it awaits an access to a slot that is not used again until after the next barrier";
    }
    // Likewise its counters follow what each wait proves, not when the data came.
    if (lines[change.line] == "\ts_waitcnt lgkmcnt(0)" && next->starts_with("\ts_cbranch")) {
        return "it retires a scalar load ahead of a loop, only so that LLVM's rule allows counted waits in the loop";
    }
    if (lines[change.line].starts_with("\ts_wait_xcnt")) {
        return "it guards a replay that the emulator knows to be over, by rules that the generator does not rely on";
    }
    return "";
}

TEST_CASE("the emulator catches a wait, wait state or barrier that is deleted or weakened") {
    std::mt19937 random(1);
    int tried = 0;
    int caught = 0;
    std::map<std::string, int> survivors;
    std::vector<sample_kernel> samples = small_samples(is_long_run() ? 48 : 15);
    std::ranges::copy(format_samples(), std::back_inserter(samples));
    for (sample_kernel const& sample : samples) {
        INFO(sample.name());
        test_subject const subject(sample);
        REQUIRE_FALSE(subject.run({0, subject.lines[0]}));
        std::vector<mutation> changes = mutations_of(subject.lines);
        if (!is_long_run()) {
            std::ranges::shuffle(changes, random);
            changes.resize(std::min<std::size_t>(changes.size(), 12));
        }
        for (mutation const& change : changes) {
            ++tried;
            if (subject.run(change)) {
                ++caught;
                continue;
            }
            std::string const reason = excuse(sample, subject.lines, change);
            ++survivors[reason];
            CHECK_MESSAGE(!reason.empty(), "line ", change.line + 1, ",", subject.lines[change.line], ", may become \"",
                          change.replacement, "\"");
        }
    }
    fmt::print("{} of {} mutations were caught\n", caught, tried);
    for (auto const& [reason, count] : survivors) {
        fmt::print("{} survived: {}\n", count, reason);
    }
    // A few survivors weigh more in a small sample.
    CHECK(caught >= (is_long_run() ? 0.99 : 0.97) * tried);
}

} // namespace
} // namespace kernelmill::test
