#include "log.hpp"

#include "log_commands.hpp"
#include "log_profile.hpp"
#include "log_tunable_op.hpp"

#include <kernelmill/support/error.hpp>
#include <kernelmill/support/text.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <unordered_map>

namespace kernelmill::client {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

/// Counts the calls of each problem, and reads its flags once.
class problem_list {
public:
    explicit problem_list(std::span<char const* const> appended) : appended_(appended) {}

    void add(log_entry const& entry) {
        auto const [known, is_new] = by_words_.try_emplace(key_of(entry));
        if (is_new) {
            known->second = place_of(entry);
        }
        problems_[known->second].calls += entry.calls;
    }

    std::vector<logged_problem> in_order() && {
        std::vector<logged_problem> sorted;
        sorted.reserve(problems_.size());
        for (auto const& [line, place] : by_line_) {
            sorted.push_back(std::move(problems_[place]));
        }
        return sorted;
    }

private:
    /// The library logs counts of 0, which would time nothing, and one device serves the whole log.
    static bool is_overridden(std::string_view flag) {
        return flag == "--iters" || flag == "--cold_iters" || flag == "--device";
    }

    static std::string key_of(log_entry const& entry) {
        std::string key = static_cast<char>(entry.format) + entry.refusal;
        bool is_unused = false;
        for (std::string const& word : entry.flags) {
            bool const starts_unused = is_flag(word) && (role_of(word) == flag_role::steering || is_overridden(word));
            if (!starts_unused && (!is_unused || is_flag(word))) {
                (key += '\n') += word;
            }
            is_unused = starts_unused && takes_value(word);
        }
        return key;
    }

    given_flags flags_of(words const& logged) const {
        std::vector<char const*> arguments;
        for (auto word = logged.begin(); word != logged.end(); ++word) {
            std::string const name = word->substr(0, word->find('='));
            if (is_overridden(*word) && word + 1 != logged.end() && !is_flag(word[1])) {
                ++word;
            } else if (role_of(name) == flag_role::own && name != "--schedule") {
                detail::fail("{} is no part of a problem; give it on the command line", name);
            } else {
                arguments.push_back(word->c_str());
            }
        }
        arguments.insert(arguments.end(), {"--iters", "10", "--cold_iters", "2"});
        arguments.insert(arguments.end(), appended_.begin(), appended_.end());
        return read_flags(arguments);
    }

    std::size_t place_of(log_entry const& entry) {
        logged_problem made{.line = entry.line, .refusal = entry.refusal};
        try {
            if (made.refusal.empty()) {
                made.flags = flags_of(entry.flags);
                if (auto const [known, is_new] =
                        by_meaning_.try_emplace(meaning_of(entry, made.flags), problems_.size());
                    !is_new) {
                    return known->second;
                }
            }
        } catch (error const& refusal) {
            made.refusal = refusal.what();
        }
        by_line_.emplace(entry.line, problems_.size());
        problems_.push_back(std::move(made));
        return problems_.size() - 1;
    }

    /// It has the format, as a log with both commands and a profile tells of each call twice.
    static std::string meaning_of(log_entry const& entry, given_flags const& flags) {
        std::string meaning(1, static_cast<char>(entry.format));
        for (auto const& [flag, values] : flags.values) {
            bool const is_list = flags.values.contains("--grouped_gemm") && is_group_flag(flag);
            if (role_of(flag) != flag_role::steering) {
                meaning +=
                    fmt::format("{} {}\n", flag, fmt::join(std::span(values).last(is_list ? values.size() : 1), " "));
            }
        }
        return meaning;
    }

    std::span<char const* const> appended_;
    std::unordered_map<std::string, std::size_t> by_words_;
    std::unordered_map<std::string, std::size_t> by_meaning_;
    /// A command is added late, after what stands on the lines below it.
    std::multimap<std::int64_t, std::size_t> by_line_;
    std::vector<logged_problem> problems_;
};

/// Without the codes that colour a terminal, and with plain spaces for no-break ones.
std::string plain_text(std::string_view line) {
    line = detail::without_byte_order_mark(line);
    std::string text;
    for (std::size_t at = 0; (at = line.find_first_of("\x1b\xC2")) != nowhere;) {
        text += line.substr(0, at);
        line.remove_prefix(at);
        std::size_t const colour = line.starts_with("\x1b[") ? line.find_first_not_of("0123456789;", 2) : nowhere;
        bool const is_space = line.starts_with("\xC2\xA0");
        text += colour != nowhere ? "" : is_space ? " " : line.substr(0, 1);
        line.remove_prefix(colour != nowhere ? colour + 1 : is_space ? 2 : 1);
    }
    text += line;
    text.resize(text.find_last_not_of(" \t") + 1);
    return text;
}

/// Whether `text` starts with a key of YAML, such as "M: ".
bool starts_with_key(std::string_view text) {
    std::size_t const end = text.find_first_of(": \t");
    return end != nowhere && end > 0 && text[end] == ':';
}

/// Hands each part of each line to the reader of its format. Where a line was cut, another may start within it.
class log_reader {
public:
    explicit log_reader(problem_list& found)
        : found_(found), commands_([&found](log_entry const& entry) { found.add(entry); }) {}

    void add_line(std::string_view line, std::int64_t number, bool has_newline) {
        line_ = number;
        has_newline_ = has_newline;
        // A newline of UTF-16 leaves a zero byte before the next line, and a rotated log may start with many.
        line.remove_prefix(std::min(line.find_first_not_of('\0'), line.size()));
        if (line.find('\0') != nowhere) {
            add_wide_line(std::string(line));
            return;
        }
        // Progress bars end with a carriage return alone.
        line = line.substr(0, line.find_last_not_of('\r') + 1);
        for (std::size_t end = 0; (end = line.find('\r')) != nowhere; line.remove_prefix(end + 1)) {
            add_text(plain_text(line.substr(0, end)));
        }
        add_text(plain_text(line));
    }

    void finish() {
        finish_record();
        commands_.finish(!has_newline_);
    }

private:
    enum class part : std::uint8_t { other, command, record, row };

    void add_wide_line(std::string line) {
        finish_record();
        commands_.close();
        std::erase(line, '\0');
        if (mentions_command(line) || has_profile_keys(line) || !tunable_op_starts(line).empty()) {
            found_.add({log_format::command,
                        line_,
                        {line},
                        "the line is unreadable: it has zero bytes, as UTF-16 has; save the whole log as UTF-8"});
        }
    }

    static std::vector<std::pair<std::size_t, part>> parts_of(std::string_view text) {
        std::vector<std::pair<std::size_t, part>> starts{{0, part::other}};
        for (std::size_t at = 0; (at = text.find('{', at)) != nowhere; ++at) {
            std::size_t const end = text.find_first_of("{}", at + 1);
            std::string_view const inside = text.substr(at, end - at);
            bool const is_cut_early = text.substr(0, at).ends_with("- ") &&
                                      std::string_view("{ function: matmul").starts_with(inside) && end == nowhere;
            if (is_cut_early || has_profile_keys(inside)) {
                starts.emplace_back(at, part::record);
                if (end != nowhere) {
                    starts.emplace_back(text[end] == '}' ? end + 1 : end, part::other);
                }
            }
        }
        for (std::size_t const at : tunable_op_starts(text)) {
            starts.emplace_back(at, part::row);
        }
        for (std::size_t at = 0; (at = text.find(bench_name, at)) != nowhere; ++at) {
            starts.emplace_back(at, part::command);
        }
        std::ranges::sort(starts);
        return starts;
    }

    void add_text(std::string_view text) {
        std::size_t const indent = std::min(text.find_first_not_of(" \t"), text.size());
        if (text.substr(indent).starts_with('#')) {
            commands_.close();
            return;
        }
        has_validators_ = has_validators_ || text.find("Validator") <= indent + 1;
        auto const starts = parts_of(text);
        if (starts.size() == 1 && add_to_record(text, indent)) {
            return;
        }
        finish_record();
        bool describes_row = false;
        for (auto next = starts.begin(); next != starts.end();) {
            auto const [first, kind] = *next++;
            // The reader of commands finds their starts itself.
            while (kind <= part::command && next != starts.end() && next->second <= part::command) {
                ++next;
            }
            bool const is_last = next == starts.end();
            std::string_view const own = text.substr(first, is_last ? nowhere : next->first - first);
            if (kind != part::record || !describes_row) {
                add_part(kind, own, is_last);
            }
            // PYTORCH_TUNABLEOP_BLAS_LOG adds a record of the same call to each row.
            describes_row = kind == part::row && own.find("BLAS_PARAMS") != nowhere;
        }
    }

    void add_part(part kind, std::string_view text, bool ends_line) {
        if (kind <= part::command) {
            commands_.add_line(text, line_);
            if (has_profile_keys(text)) {
                found_.add({log_format::profile,
                            line_,
                            {std::string(text)},
                            "the line is cut: it has keys of a record, but not its start"});
            }
            return;
        }
        commands_.close();
        if (kind == part::row) {
            // Only the results have validators, and each of their rows goes on after its sizes.
            found_.add(read_tunable_op_row(text, line_, has_validators_ || !ends_line || !has_newline_));
            return;
        }
        record_ = text;
        record_line_ = line_;
        if (!ends_line || text.ends_with('}')) {
            finish_record();
        }
    }

    /// Programs that rewrite YAML wrap its braces, or give each key a line. Returns whether the line is such a one.
    bool add_to_record(std::string_view text, std::size_t indent) {
        std::string_view const rest = text.substr(indent);
        if (!record_.empty() && indent > 0 && (record_.starts_with('{') || starts_with_key(rest))) {
            (record_ += '\n') += text;
            if (record_.starts_with('{') && text.ends_with('}')) {
                finish_record();
            }
            return true;
        }
        if (!rest.starts_with("- ") || !starts_with_key(rest.substr(2)) || mentions_command(rest)) {
            return false;
        }
        finish_record();
        commands_.close();
        record_ = text;
        record_line_ = line_;
        return true;
    }

    void finish_record() {
        if (record_.starts_with('{') || has_profile_keys(record_)) {
            found_.add(read_profile_record(record_, record_line_));
        }
        record_.clear();
    }

    problem_list& found_;
    command_reader commands_;
    std::int64_t line_ = 0;
    bool has_newline_ = true;
    bool has_validators_ = false;
    /// YAML that the next line may continue.
    std::string record_;
    std::int64_t record_line_ = 0;
};

} // namespace

log_contents read_log(std::string const& path, std::span<char const* const> appended) {
    std::ifstream file(path, std::ios::binary);
    problem_list found(appended);
    log_reader reader(found);
    std::int64_t number = 0;
    std::int64_t unfinished = 0;
    for (std::string line; std::getline(file, line);) {
        reader.add_line(line, ++number, !file.eof());
        unfinished = file.eof() ? number : 0;
    }
    if (!file.eof()) {
        detail::fail("cannot read \"{}\": {}", path, std::strerror(errno));
    }
    reader.finish();
    log_contents contents{std::move(found).in_order(), unfinished};
    if (contents.problems.empty()) {
        detail::fail("\"{}\" has no problem in it. HIPBLASLT_LOG_MASK=32 or 64 makes hipBLASLt log them, and PyTorch's "
                     "TunableOp writes them to a CSV file; the file is UTF-8",
                     path);
    }
    return contents;
}

} // namespace kernelmill::client
