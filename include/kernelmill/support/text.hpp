// Reading short pieces of text as people type them.
#pragma once

#include <cctype>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kernelmill::detail {

/// In lower case, without white space at either end.
inline std::string normalized(std::string_view text) {
    constexpr std::string_view blanks = " \t\r\n";
    text = text.substr(0, text.find_last_not_of(blanks) + 1);
    std::string result(text.substr(text.empty() ? 0 : text.find_first_not_of(blanks)));
    for (char& letter : result) {
        letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
    return result;
}

/// The text between separators, each piece normalized.
inline std::vector<std::string> split_normalized(std::string_view text, char separator) {
    std::vector<std::string> pieces;
    for (std::size_t start = 0; start <= text.size();) {
        std::size_t const end = text.find(separator, start);
        pieces.push_back(normalized(text.substr(start, end - start)));
        start = (end == std::string_view::npos ? text.size() : end) + 1;
    }
    return pieces;
}

/// Windows editors start UTF-8 with one.
constexpr std::string_view without_byte_order_mark(std::string_view text) {
    constexpr std::string_view mark = "\xEF\xBB\xBF";
    return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

/// Nothing unless all of `text` is one decimal number that fits.
template <class Number>
std::optional<Number> decimal_number(std::string_view text) {
    Number number{};
    auto const [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
    return problem == std::errc{} && end == text.data() + text.size() ? std::optional{number} : std::nullopt;
}

} // namespace kernelmill::detail
