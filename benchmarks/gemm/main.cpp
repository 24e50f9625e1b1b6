// kernelmill-gemm: runs, checks, times or emits one GEMM. docs/client.md is its manual.
#include "explain.hpp"
#include "log.hpp"

#include <kernelmill/blas/schedule_text.hpp>
#include <kernelmill/explain/explain.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace kernelmill::client {
namespace {

enum exit_status : std::uint8_t { finished = 0, wrong = 1, refused = 2 };

constexpr int report_format_version = 1;

/// None for the emulator, whose speed says nothing of a GPU's.
std::optional<double> teraflops(gemm_problem const& problem, outcome const& done) {
    if (!done.where || done.where->is_emulated() || *done.run_ms <= 0) {
        return std::nullopt;
    }
    double operations = problem.alpha == 0 ? 0 : 2;
    for (std::int64_t const size : {problem.m, problem.n, problem.k, problem.batch}) {
        operations *= static_cast<double>(size);
    }
    return operations / *done.run_ms / 1e9;
}

using json = nlohmann::ordered_json;

/// A log's text may be quoted in it, and need not be UTF-8.
void print_json(json const& report) { fmt::print("{}\n", report.dump(-1, ' ', false, json::error_handler_t::replace)); }

json json_of(request const& asked, outcome const& done) {
    auto const or_null = [](std::optional<double> number) { return number ? json(*number) : json(); };
    resources const used = done.code.resources();
    json report{{"version", report_format_version},
                {"device", done.where ? json(done.where->name()) : json()},
                {"target", name_of(done.code.target())},
                {"schedule", detail::gemm_schedule_text(done.code.schedule())},
                {"vector_registers", used.vector_registers},
                {"accumulator_registers", used.accumulator_registers},
                {"scalar_registers", used.scalar_registers},
                {"lds_bytes", used.lds_bytes},
                {"generate_ms", done.generate_ms},
                {"assemble_ms", or_null(done.assemble_ms)},
                {"run_ms", or_null(done.run_ms)},
                {"tflops", or_null(teraflops(asked.problem, done))},
                {"verified", done.checked ? json(done.checked->complaint.empty()) : json()},
                {"unused_flags", asked.unused},
                {"cached", done.cached},
                {"untuned_ms", done.tuned ? json(done.tuned->untuned_milliseconds) : json()}};
    if (done.explained) {
        report["explanation"] = explanation_json(done.explained->steps.front());
    }
    return report;
}

void print_text(request const& asked, outcome const& done) {
    if (done.where) {
        fmt::print("device     {} ({})\n", done.where->name(), done.where->description());
    } else {
        fmt::print("target     {}\n", name_of(done.code.target()));
    }
    resources const used = done.code.resources();
    fmt::print("schedule   {}\n", detail::gemm_schedule_text(done.code.schedule()));
    if (used.vector_registers > 0 && !done.explained) {
        fmt::print("registers  {} vector, {} accumulator, {} scalar\n", used.vector_registers,
                   used.accumulator_registers, used.scalar_registers);
    }
    if (!done.explained) {
        fmt::print("LDS        {} bytes\n", used.lds_bytes);
    }
    if (auto const& found = done.tuned) {
        fmt::print("tuned      {} schedules; the best takes {:.4f} ms, and the untuned one {:.4f} ms\n", found->trials,
                   found->milliseconds, found->untuned_milliseconds);
    }
    fmt::print("generate   {:.1f} ms{}\n", done.generate_ms, done.cached ? ", from the cache" : "");
    if (done.assemble_ms) {
        fmt::print("assemble   {:.1f} ms\n", *done.assemble_ms);
    }
    if (auto const rate = teraflops(asked.problem, done)) {
        fmt::print("run        {:.4f} ms, {:.1f} TFLOP/s\n", *done.run_ms, *rate);
    } else if (done.run_ms) {
        fmt::print("run        {:.1f} ms, once, on the host\n", *done.run_ms);
    }
    if (done.checked) {
        fmt::print("verified   {}; the largest error is {:.2f} of its bound\n",
                   done.checked->complaint.empty() ? "yes" : "NO", done.checked->worst);
    }
    for (std::string const& path : done.written) {
        fmt::print("wrote      {}\n", path);
    }
    if (done.explained) {
        fmt::print("\n{}", to_string(*done.explained));
    }
}

void tell(std::string_view message) { fmt::print(stderr, "kernelmill-gemm: {}\n", message); }

exit_status status_of(std::exception const& failure) {
    bool const ours = dynamic_cast<run_failure const*>(&failure) != nullptr ||
                      dynamic_cast<detail::internal_error const*>(&failure) != nullptr;
    return ours ? wrong : refused;
}

/// What `--json` gives for one problem, with `line`, `calls`, `problem` and `error`.
std::pair<json, exit_status> run_logged(logged_problem const& logged, device const& where) {
    json row{{"line", logged.line}, {"calls", logged.calls}, {"problem", nullptr}, {"error", nullptr}};
    try {
        if (!logged.refusal.empty()) {
            throw error(logged.refusal);
        }
        request const asked = read_request(logged.flags);
        outcome const done = run(asked, where);
        row.update(json_of(asked, done));
        row["problem"] = done.problem;
        if (done.checked && !done.checked->complaint.empty()) {
            throw run_failure(done.checked->complaint);
        }
        return {row, finished};
    } catch (error const& failure) {
        row["error"] = failure.what();
        return {row, status_of(failure)};
    }
}

void print_row(json const& row, exit_status status) {
    fmt::print("{:>7} {:>7} ", row["line"].get<std::int64_t>(), row["calls"].get<std::int64_t>());
    if (status != finished) {
        fmt::print("{}: {}\n", status == wrong ? "WRONG" : "refused", row["error"].get<std::string>());
    } else {
        fmt::print("{:>10.4f} {:>8} {:>8}  {:<40} {}\n", row["run_ms"].get<double>(),
                   row["tflops"].is_null() ? "-" : fmt::format("{:.1f}", row["tflops"].get<double>()),
                   row["verified"].is_null() ? "-" : "yes", row["schedule"].get<std::string>(),
                   row["problem"].get<std::string>());
    }
    std::fflush(stdout);
}

exit_status serve_log(request const& asked, std::span<char const* const> arguments) {
    std::vector<logged_problem> const problems = read_log(*asked.log_file, arguments);
    device const where = open_device_to_run(asked);
    if (!asked.json) {
        fmt::print("{} ({}){}\n{:>7} {:>7} {:>10} {:>8} {:>8}  {:<40} problem\n", where.name(), where.description(),
                   where.is_emulated() ? "; times are the host's" : "", "line", "calls", "ms", "TFLOP/s", "verified",
                   "schedule");
    }
    json rows = json::array();
    exit_status worst = finished;
    for (logged_problem const& logged : problems) {
        auto const [row, status] = run_logged(logged, where);
        worst = worst == wrong || status == finished ? worst : status;
        asked.json ? rows.push_back(row) : print_row(row, status);
    }
    if (asked.json) {
        print_json({{"version", report_format_version}, {"device", where.name()}, {"problems", rows}});
    }
    return worst;
}

exit_status serve(request const& asked) {
    if (!asked.unused.empty()) {
        tell(fmt::format("unused: {}", fmt::join(asked.unused, " ")));
    }
    for (std::string const& note : asked.notes) {
        tell(note);
    }
    outcome const done = asked.runs() ? run(asked, open_device_to_run(asked)) : emit(asked);
    asked.json ? print_json(json_of(asked, done)) : print_text(asked, done);
    if (done.checked && !done.checked->complaint.empty()) {
        tell(done.checked->complaint);
        return wrong;
    }
    return finished;
}

} // namespace
} // namespace kernelmill::client

int main(int count, char** arguments) {
    namespace client = kernelmill::client;
    try {
        std::span<char const* const> const given(arguments + 1, arguments + count);
        auto const flags = client::read_flags(given);
        if (!flags) {
            return client::finished;
        }
        client::request const asked = client::read_request(*flags);
        return asked.log_file ? client::serve_log(asked, given) : client::serve(asked);
    } catch (std::exception const& failure) {
        client::tell(failure.what());
        return client::status_of(failure);
    }
}
