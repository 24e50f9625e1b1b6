// What hipBLASLt writes is that of logBenchFromTensileDataGemm in its tensile_host.cpp. Every version starts alike and
// goes on to --compute_type; later ones add --solution_index, then --activation_type, and then --any_stride to --iters.
#include "log_commands.hpp"

#include "flags.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

namespace kernelmill::client {
namespace {

constexpr std::array<std::string_view, 9> logged_start{"--api_method", "-m",    "-n",    "-k",        "--lda",
                                                       "--ldb",        "--ldc", "--ldd", "--stride_a"};
constexpr std::string_view always_logged[]{"--stride_d", "--alpha",       "--beta",        "--transA",
                                           "--transB",   "--batch_count", "--a_type",      "--b_type",
                                           "--c_type",   "--d_type",      "--compute_type"};

/// No value has a space in it, so quotes mean nothing.
words words_in(std::string_view line) {
    constexpr std::string_view blanks = " \t\f\v\r";
    words found;
    for (std::size_t at = 0; (at = line.find_first_not_of(blanks, at)) != std::string_view::npos;) {
        std::string& word = found.emplace_back(line.substr(at, line.find_first_of(blanks, at) - at));
        at += word.size();
        std::erase_if(word, [](char letter) { return letter == '"' || letter == '\'' || letter == '`'; });
    }
    return found;
}

/// Word processors make dashes of the hyphens of flags. Such a command is refused, and not passed over.
bool looks_like_flag(std::string const& word) {
    return is_flag(word) || (word.size() > 3 && (word.starts_with("\u2013") || word.starts_with("\u2014")));
}

bool has(words const& all, std::string_view word) { return std::ranges::find(all, word) != all.end(); }

std::string value_of(words const& all, std::string_view flag) {
    auto const found = std::ranges::find(all, flag);
    return all.end() - found > 1 ? found[1] : "";
}

/// Whether it is no sign of a second call that `all` has this flag again.
bool may_repeat(words const& all, std::string_view flag) { return is_group_flag(flag) && has(all, "--grouped_gemm"); }

bool starts_as_logged(words all) {
    if (all.size() > 2 && all[2] == "--grouped_gemm") {
        all.erase(all.begin() + 2);
    }
    for (std::size_t at = 0; at < logged_start.size() && 2 * at < all.size(); ++at) {
        std::string const& word = all[2 * at];
        bool const is_cut = 2 * at + 1 == all.size() && logged_start.at(at).starts_with(word);
        if (word != logged_start.at(at) && !is_cut && !(word == "--lde" && at + 1 == logged_start.size())) {
            return false;
        }
    }
    return !all.empty();
}

/// A flag that the version of hipBLASLt which wrote the rest would have written too; else empty.
std::string_view missing_flag(words const& all) {
    for (std::string_view const flag : always_logged) {
        if (!has(all, flag)) {
            return flag;
        }
    }
    if (all.end()[-2] == "--algo_method" && std::string_view("index").starts_with(all.back())) {
        return "--solution_index";
    }
    // Older versions write the scales' modes as letters, and only where there are scales.
    bool const numbers_scales = value_of(all, "--scaleA").find_first_of("0123456789") == 0;
    if (numbers_scales && !has(all, "--activation_type") && !has(all, "--iters")) {
        return "--activation_type";
    }
    bool const needs_strides = has(all, "--batch_mode") && value_of(all, "--batch_count") != "1";
    return needs_strides && !has(all, "--any_stride") ? "--any_stride" : "";
}

/// After the logged flags, a person may repeat any to change it.
bool is_mixed(words const& all) {
    std::set<std::string_view> seen;
    return std::any_of(all.begin(), std::ranges::find(all, "--compute_type"),
                       [&](std::string const& word) {
                           return is_flag(word) && !seen.insert(word).second && !may_repeat(all, word);
                       }) ||
           (std::ranges::count(all, "--compute_type") > 1 && std::ranges::count(all, "--a_type") > 1);
}

/// hipBLASLt writes every size for every group, before --alpha.
bool has_partial_group(words const& all) {
    auto const count = [&](std::string_view flag) {
        return std::count(all.begin(), std::ranges::find(all, "--alpha"), flag);
    };
    return std::ranges::any_of(std::span(logged_start).subspan(1), [&](std::string_view flag) {
        return has(all, "--grouped_gemm") && count(flag) != count("--stride_d");
    });
}

std::string ends_early(std::string_view flag) {
    return fmt::format("the line is cut: it starts as hipBLASLt logs a call, but lacks {}. If it was typed, leave out "
                       "--api_method",
                       flag);
}

std::string fault_of(words const& all, bool is_logged) {
    if (all.empty()) {
        return "the line is cut after the program's name";
    }
    if (is_flag(all.back()) && takes_value(all.back())) {
        return fmt::format("the line is cut after {}", all.back());
    }
    if (is_logged && is_mixed(all)) {
        return "the line is unreadable: it mixes the flags of two calls";
    }
    std::string_view const missing = is_logged ? missing_flag(all) : "";
    if (!missing.empty()) {
        return ends_early(missing);
    }
    return is_logged && has_partial_group(all) ? "the line is cut: it starts as hipBLASLt logs a call, but a group "
                                                 "lacks some of its sizes. If it was typed, leave out --api_method"
                                               : "";
}

/// Another program's command, such as one that rocBLAS logs, is no part of one of these.
bool is_part_of_command(words const& all) {
    auto const count = std::ranges::count_if(all, is_peculiar_flag);
    return (count > 1 || (count == 1 && is_flag(all[0]))) &&
           std::ranges::none_of(all, [](std::string const& word) { return word.ends_with("rocblas-bench"); });
}

} // namespace

bool mentions_command(std::string_view text) {
    return text.find(bench_name) != std::string_view::npos || is_part_of_command(words_in(text));
}

void command_reader::add_line(std::string_view text, std::int64_t line) {
    bool const was_continued = std::exchange(ends_in_backslash_, text.ends_with('\\'));
    text.remove_suffix(ends_in_backslash_ ? 1 : 0);
    if (!is_open_ && text.find(bench_name) == std::string_view::npos && text.find("--") == std::string_view::npos) {
        return;
    }
    words const all = words_in(text);
    is_open_ = is_open_ && !all.empty() && (was_continued || is_continued_by(all));
    words strays;
    for (std::string const& word : all) {
        if (is_open_ && word.starts_with('#') && !last_->all.empty()) {
            break;
        }
        if (!add_word(word, &word == all.data() && !was_continued, line)) {
            strays.push_back(word);
        }
    }
    if (last_ && last_->line == line) {
        last_->is_logged = !ends_in_backslash_ && starts_as_logged(last_->all);
    }
    add_strays(strays, line);
}

bool command_reader::is_continued_by(words const& next) const {
    words const& all = last_->all;
    if (!looks_like_flag(next[0])) {
        // A line may be broken between a flag and its value.
        return !all.empty() && is_flag(all.back()) && takes_value(all.back()) && (next.size() == 1 || is_flag(next[1]));
    }
    // Else this is the rest of another process's line.
    return !has(all, logged_start[0]) || std::ranges::none_of(next, [&](std::string const& word) {
        return is_peculiar_flag(word) && has(all, word) && (!may_repeat(all, word) || has(all, "--alpha"));
    });
}

bool command_reader::add_word(std::string const& word, bool starts_line, std::int64_t line) {
    bool const names_program = word.ends_with(bench_name) || word.ends_with("hipblaslt-bench.exe");
    if (names_program || (word == logged_start[0] && (!is_open_ || (starts_line && !last_->all.empty())))) {
        bool const interrupts = last_ && last_->line == line;
        if (interrupts) {
            last_->is_logged = starts_as_logged(last_->all);
        }
        hand_over();
        last_ = command{.line = line, .leads_line = starts_line, .interrupts = interrupts};
        is_open_ = true;
        if (names_program) {
            return true;
        }
    }
    // Other text may mention the program.
    if (is_open_ && last_->all.empty() && !looks_like_flag(word) && word.find_first_not_of('-') != std::string::npos) {
        last_.reset();
        is_open_ = false;
    }
    if (is_open_) {
        last_->all.push_back(word);
    }
    return is_open_;
}

void command_reader::add_strays(words const& strays, std::int64_t line) {
    if (!is_part_of_command(strays)) {
        return;
    }
    if (last_ && !is_open_ && last_->interrupts) {
        // Either of the two may have ended the line.
        hand_over("the line is unreadable: two calls were written into each other");
    } else if (last_ && !is_open_ && std::ranges::none_of(strays, [&](std::string const& word) {
                   return is_flag(word) && has(last_->all, word);
               })) {
        hand_over(fmt::format("the line is cut: other output follows it, and then more flags on line {}", line));
    }
    found_({log_format::command, line, strays, "the line is cut: it has flags of a command, but not its start"});
}

void command_reader::hand_over(std::string refusal) {
    if (last_ && (!last_->all.empty() || last_->leads_line)) {
        has_logged_activation_ = has_logged_activation_ || (last_->is_logged && has(last_->all, "--activation_type"));
        refusal = refusal.empty() ? fault_of(last_->all, last_->is_logged) : refusal;
        found_({log_format::command, last_->line, std::move(last_->all), std::move(refusal)});
    }
    last_.reset();
    is_open_ = false;
}

void command_reader::close() {
    is_open_ = false;
    ends_in_backslash_ = false;
}

void command_reader::finish(bool is_abrupt) {
    if (is_open_ && ends_in_backslash_) {
        hand_over("the line is cut: the log ends after a backslash");
    } else if (is_open_ && is_abrupt && has_logged_activation_ && last_->is_logged &&
               !has(last_->all, "--activation_type") && !has(last_->all, "--iters")) {
        hand_over("the line is cut: the log ends before its --activation_type");
    }
    hand_over();
}

} // namespace kernelmill::client
