// Deletes or weakens each wait, wait state and barrier of generated kernels, one at a time. The emulator must object:
// that shows both that it would notice a missing one, and that the generator emits none without need.
#include "devices.hpp"
#include "samples.hpp"
#include "spare_line.hpp"
#include "tools.hpp"

#include <kernelmill/toolchain/encoder.hpp>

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
        emulator::code_object const loaded(memory_, detail::assemble_generated(text, name_of(gpu_)));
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

struct tally {
    int tried = 0;
    int caught = 0;

    void add(bool was_caught) {
        ++tried;
        caught += was_caught ? 1 : 0;
    }
};

/// Every survivor must have a known reason. The shares are the least that must be caught: of all mutations, and of
/// those that leave `s_wait_xcnt` alone, which the generator emits in places where LLVM would not.
void check_mutations(std::vector<sample_kernel> const& samples, double share_of_all, double share_of_others) {
    std::mt19937 random(1);
    tally all;
    tally others;
    std::map<std::string_view, int> survivors;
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
            bool const was_caught = subject.run(change).has_value();
            all.add(was_caught);
            if (!subject.lines[change.line].starts_with("\ts_wait_xcnt")) {
                others.add(was_caught);
            }
            if (was_caught) {
                continue;
            }
            spare_line const spared(subject.lines, change.line);
            std::string_view const reason = spared.reason(sample);
            ++survivors[reason];
            CHECK_MESSAGE(!reason.empty(), "line ", change.line + 1, " may become \"", change.replacement, "\":\n",
                          spared.surroundings());
        }
    }
    fmt::print("{} of {} mutations were caught; without those of s_wait_xcnt, {} of {}\n", all.caught, all.tried,
               others.caught, others.tried);
    for (auto const& [reason, count] : survivors) {
        fmt::print("{} survived: {}\n", count, reason);
    }
    CHECK(all.caught >= share_of_all * all.tried);
    CHECK(others.caught >= share_of_others * others.tried);
}

TEST_CASE("the emulator catches a wait, wait state or barrier that is deleted or weakened") {
    // A few survivors weigh more in a small sample.
    check_mutations(small_samples(is_long_run() ? 48 : 15), 0.97, is_long_run() ? 0.99 : 0.97);
}

// For these the generator often asks more than the least that any one source does.
TEST_CASE("so it does with every type, scale and data path") {
    check_mutations(format_samples(), is_long_run() ? 0.75 : 0.8, 0.8);
}

} // namespace
} // namespace kernelmill::test
