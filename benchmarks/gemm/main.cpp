// kernelmill-gemm: runs, checks, times or emits one GEMM, or each of a log. docs/client.md is its manual.
#include "log.hpp"
#include "report.hpp"

#include <fmt/format.h>

#include <filesystem>

namespace kernelmill::client {
namespace {

enum exit_status : std::uint8_t { finished = 0, wrong = 1, refused = 2 };

exit_status status_of(std::exception const& failure) {
    bool const ours = dynamic_cast<run_failure const*>(&failure) != nullptr ||
                      dynamic_cast<detail::internal_error const*>(&failure) != nullptr;
    return ours ? wrong : refused;
}

/// The device that problems run on, or the target that they are generated for.
class destination {
public:
    explicit destination(job const& asked)
        : where_(asked.gpu ? std::nullopt : std::optional{open_requested_device(asked)}),
          gpu_(where_ ? where_->target() : *asked.gpu) {
        if (!asked.runs()) {
            where_.reset();
        }
    }

    target gpu() const { return gpu_; }
    json device_name() const { return where_ ? json(where_->name()) : json(); }

    std::string description() const {
        return where_ ? fmt::format("{} ({}){}", where_->name(), where_->description(),
                                    where_->is_emulated() ? "; times are the host's" : "")
                      : std::string(name_of(gpu_));
    }

    void prepare(job const& asked) const {
        for (std::string const& unread : where_ ? prepare_to_run(asked, *where_) : std::vector<std::string>{}) {
            tell(unread + "; that line is passed over");
        }
    }

    outcome serve(request const& asked) const {
        if (!where_) {
            return emit(asked, gpu_);
        }
        return asked.groups.empty() ? run(asked, *where_) : run_groups(asked, *where_);
    }

private:
    std::optional<device> where_;
    target gpu_;
};

struct row {
    json report;
    std::string text = {};
    exit_status status = finished;
};

/// Gives each problem of a log files of its own.
void name_files(request& asked, std::string const& name) {
    if (asked.emit_directory) {
        asked.emit_directory = std::filesystem::path(*asked.emit_directory) / name;
    }
    if (asked.report_file) {
        std::filesystem::path page = *asked.report_file;
        asked.report_file = page.replace_filename(page.stem().string() + '_' + name + page.extension().string());
    }
}

row serve_logged(logged_problem const& logged, std::string const& name, bool may_be_cut, destination const& place) {
    row made{{{"line", logged.line}, {"calls", logged.calls}, {"problem", nullptr}, {"error", nullptr}}};
    try {
        if (!logged.refusal.empty()) {
            throw error(logged.refusal);
        }
        request asked = read_request(logged.flags, place.gpu());
        may_be_cut = false;
        name_files(asked, name);
        outcome const done = place.serve(asked);
        made.report.update(json_of(asked, done));
        if (done.checked && !done.checked->complaint.empty()) {
            throw run_failure(done.checked->complaint);
        }
        made.text = table_row(asked, done);
    } catch (std::exception const& failure) {
        std::string cause = failure.what();
        cause += may_be_cut && !cause.starts_with("the line is cut")
                     ? "; the log ends within this line, which may be cut"
                     : "";
        made.status = status_of(failure);
        made.report["error"] = cause;
        made.text = fmt::format("{}: {}\n", made.status == wrong ? "WRONG" : "refused", cause);
    }
    return made;
}

exit_status serve_log(job const& asked, destination const& place, std::span<char const* const> arguments) {
    auto const [problems, unfinished_line] = read_log(*asked.log_file, arguments);
    if (unfinished_line != 0) {
        tell(fmt::format("line {} of the log, its last, has no newline, and may be cut", unfinished_line));
    }
    place.prepare(asked);
    if (!asked.json) {
        print(table_head(asked, place.description()));
    }
    json rows = json::array();
    exit_status worst = finished;
    std::map<std::int64_t, int> on_line;
    for (logged_problem const& logged : problems) {
        int const count = ++on_line[logged.line];
        std::string const name = fmt::format("line_{}{}", logged.line, count == 1 ? "" : fmt::format("_{}", count));
        row const made = serve_logged(logged, name, logged.line == unfinished_line, place);
        worst = worst == wrong || made.status == finished ? worst : made.status;
        asked.json ? rows.push_back(made.report)
                   : print(fmt::format("{:>7} {:>7} {}", logged.line, logged.calls, made.text));
    }
    if (asked.json) {
        print_json({{"version", report_format_version}, {"device", place.device_name()}, {"problems", rows}});
    }
    return worst;
}

exit_status serve_one(request const& asked, destination const& place) {
    if (!asked.unused.empty()) {
        tell(fmt::format("unused: {}", fmt::join(asked.unused, " ")));
    }
    for (std::string const& note : asked.notes) {
        tell(note);
    }
    place.prepare(asked);
    outcome const done = place.serve(asked);
    asked.json ? print_json(json_of(asked, done)) : print(text_of(asked, done));
    if (done.checked && !done.checked->complaint.empty()) {
        tell(done.checked->complaint);
        return wrong;
    }
    return finished;
}

exit_status serve(std::span<char const* const> arguments) {
    given_flags const flags = read_flags(arguments);
    if (flags.values.contains("--help")) {
        print(help_text());
        return finished;
    }
    job const asked = read_job(flags);
    destination const place(asked);
    // With a log too, so that a mistake in the flags that every line gets is told once.
    request const whole = read_request(flags, place.gpu());
    return asked.log_file ? serve_log(asked, place, arguments) : serve_one(whole, place);
}

} // namespace
} // namespace kernelmill::client

int main(int count, char** arguments) {
    namespace client = kernelmill::client;
    try {
        return client::serve({arguments + 1, arguments + count});
    } catch (std::exception const& failure) {
        client::tell(failure.what());
        return client::status_of(failure);
    }
}
