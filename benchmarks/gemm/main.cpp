// kernelmill-gemm: runs, checks, times or emits one GEMM. docs/client.md is its manual.
#include "explain.hpp"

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

void print_json(request const& asked, outcome const& done) {
    using json = nlohmann::ordered_json;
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
                {"unused_flags", asked.unused}};
    if (done.explained) {
        report["explanation"] = explanation_json(done.explained->steps.front());
    }
    fmt::print("{}\n", report.dump());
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
    fmt::print("generate   {:.1f} ms\n", done.generate_ms);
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

exit_status serve(request const& asked) {
    if (!asked.unused.empty()) {
        tell(fmt::format("unused: {}", fmt::join(asked.unused, " ")));
    }
    for (std::string const& note : asked.notes) {
        tell(note);
    }
    outcome const done = asked.runs() ? run(asked) : emit(asked);
    asked.json ? print_json(asked, done) : print_text(asked, done);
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
        auto const asked = client::read_request({arguments + 1, arguments + count});
        return asked ? client::serve(*asked) : client::finished;
    } catch (std::exception const& failure) {
        client::tell(failure.what());
        bool const ours = dynamic_cast<client::run_failure const*>(&failure) != nullptr ||
                          dynamic_cast<kernelmill::detail::internal_error const*>(&failure) != nullptr;
        return ours ? client::wrong : client::refused;
    }
}
