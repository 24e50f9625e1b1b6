#include "log.hpp"

#include <kernelmill/support/error.hpp>
#include <kernelmill/support/text.hpp>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>
#include <utility>

namespace kernelmill::client {
namespace {

using words = std::vector<std::string>;

constexpr std::string_view program_name = "hipblaslt-bench";
/// What the library writes first, after that name.
constexpr std::string_view first_flag = "--api_method";

/// Without the codes that colour a terminal.
std::string uncoloured(std::string line) {
    for (std::size_t at = 0; (at = line.find("\x1b[", at)) != std::string::npos;) {
        line.erase(at, std::min(line.find_first_not_of("0123456789;", at + 2), line.size()) + 1 - at);
    }
    return line;
}

/// No value has a space in it, so quotes mean nothing.
words words_in(std::string const& line) {
    std::istringstream text(line);
    words found;
    for (std::string word; text >> word;) {
        std::erase_if(word, [](char letter) { return letter == '"' || letter == '\''; });
        found.push_back(word);
    }
    return found;
}

/// Unlike a rule of dashes, a list's bullet or a negative number.
bool is_flag(std::string const& word) {
    std::size_t const dashes = word.find_first_not_of('-');
    return (dashes == 1 || dashes == 2) && std::isalpha(static_cast<unsigned char>(word[dashes])) != 0;
}

class log_reader {
public:
    explicit log_reader(std::span<char const* const> appended) : appended_(appended) {}

    /// A command goes on after a backslash, after a flag that ends its line, and where the next line starts with one.
    void add_line(std::string_view text) {
        ++line_;
        text = detail::without_byte_order_mark(text);
        text = text.substr(0, text.find_last_not_of(" \t\r") + 1);
        bool const was_continued = std::exchange(continued_, text.ends_with('\\'));
        text.remove_suffix(continued_ ? 1 : 0);
        bool const may_start =
            text.find(program_name) != std::string_view::npos || text.find(first_flag) != std::string_view::npos;
        if (!open_ && !may_start) {
            return;
        }
        words const all = words_in(uncoloured(std::string(text)));
        if (all.empty() || all[0].starts_with('#') || !(was_continued || is_flag(all[0]) || awaits_value(all))) {
            finish();
        }
        if (!all.empty() && !all[0].starts_with('#')) {
            for (std::string const& word : all) {
                add_word(word, &word == all.data() && !was_continued);
            }
        }
    }

    std::vector<logged_problem> problems() && {
        finish();
        return std::move(problems_);
    }

private:
    /// A line was broken between a flag and its value, so this one has a value and then a flag, or nothing more.
    bool awaits_value(words const& next) const {
        return !command_.empty() && is_flag(command_.back()) && takes_value(command_.back()) &&
               (next.size() == 1 || is_flag(next[1]));
    }

    void add_word(std::string const& word, bool starts_line) {
        bool const names_program = word.ends_with(program_name);
        if (names_program || (word == first_flag && (!open_ || (starts_line && !command_.empty())))) {
            finish();
            open_ = true;
            first_line_ = line_;
        }
        // Other text may mention the program.
        open_ = open_ && (names_program || !command_.empty() || is_flag(word));
        if (open_ && !names_program) {
            command_.push_back(word);
        }
    }

    void finish() {
        if (!command_.empty()) {
            auto const [known, is_new] = by_words_.try_emplace(command_);
            if (is_new) {
                known->second = place_of_command();
            }
            ++problems_[known->second].calls;
        }
        command_.clear();
        open_ = false;
    }

    std::size_t place_of_command() {
        std::vector<char const*> arguments(command_.size());
        std::ranges::transform(command_, arguments.begin(), &std::string::c_str);
        // The library logs counts of 0, which would time nothing.
        arguments.insert(arguments.end(), {"--iters", "10", "--cold_iters", "2"});
        arguments.insert(arguments.end(), appended_.begin(), appended_.end());
        logged_problem made{first_line_};
        try {
            if (std::ranges::count(command_, "--help") + std::ranges::count(command_, "-h") > 0) {
                detail::fail("--help is not a problem to run");
            }
            made.flags = read_flags(arguments).value();
            std::map<std::string, std::string> meaning;
            for (auto const& [flag, values] : made.flags.values) {
                if (std::ranges::count(made.flags.steering, flag) == 0) {
                    meaning[flag] = values.back();
                }
            }
            if (auto const [known, is_new] = by_meaning_.try_emplace(meaning, problems_.size()); !is_new) {
                return known->second;
            }
        } catch (error const& refusal) {
            made.refusal = refusal.what();
        }
        problems_.push_back(made);
        return problems_.size() - 1;
    }

    std::span<char const* const> appended_;
    std::int64_t line_ = 0;
    std::int64_t first_line_ = 0;
    bool open_ = false;
    bool continued_ = false;
    words command_;
    std::map<words, std::size_t> by_words_;
    std::map<std::map<std::string, std::string>, std::size_t> by_meaning_;
    std::vector<logged_problem> problems_;
};

} // namespace

std::vector<logged_problem> read_log(std::string const& path, std::span<char const* const> appended) {
    std::ifstream file(path, std::ios::binary);
    log_reader reader(appended);
    for (std::string line; std::getline(file, line);) {
        reader.add_line(line);
    }
    if (!file.eof()) {
        detail::fail("cannot read \"{}\": {}", path, std::strerror(errno));
    }
    std::vector<logged_problem> found = std::move(reader).problems();
    if (found.empty()) {
        detail::fail("\"{}\" has no line of {} in UTF-8; HIPBLASLT_LOG_MASK=32 makes hipBLASLt log them", path,
                     program_name);
    }
    return found;
}

} // namespace kernelmill::client
