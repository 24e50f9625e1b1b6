#include <kernelmill/toolchain/instruction_form.hpp>

#include <algorithm>
#include <bit>
#include <charconv>
#include <optional>

namespace kernelmill::detail {

inline bool take_prefix(std::string_view& text, std::string_view prefix) {
    bool const found = text.starts_with(prefix);
    text.remove_prefix(found ? prefix.size() : 0);
    return found;
}

inline bool take_number(std::string_view& text, std::uint32_t& number, int base = 10) {
    auto const [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number, base);
    text.remove_prefix(end - text.data());
    return problem == std::errc{};
}

inline std::optional<form_value> registers_named(std::string_view word) {
    form_value run{word[0], 1};
    word.remove_prefix(1);
    if (std::uint32_t last = 0; take_prefix(word, "[")) {
        if (!take_number(word, run.number) || !take_prefix(word, ":") || !take_number(word, last) || word != "]") {
            return std::nullopt;
        }
        run.count = last + 1 - run.number;
        return run;
    }
    return take_number(word, run.number) && word.empty() ? std::optional{run} : std::nullopt;
}

/// Small numbers could be taken for modifiers, and an operand field can name them and some powers of two. Those stay in
/// the form.
inline std::optional<form_value> value_named(std::string_view word) {
    if (word.starts_with('s') || word.starts_with('v') || word.starts_with('a')) {
        return registers_named(word);
    }
    form_value plain;
    bool const found = take_prefix(word, "0x") ? take_number(word, plain.number, 16)
                                               : take_prefix(word, "offset:") && take_number(word, plain.number);
    return found && word.empty() && plain.number > 64 && plain.number % (1U << 23U) != 0 ? std::optional{plain}
                                                                                         : std::nullopt;
}

/// What of a value can change the encoding, or make it illegal: a number's width, though every offset has 12 bits; a
/// tuple's alignment; and whether a short encoding of 16-bit operands reaches a register.
inline char class_of(form_value value) {
    if (value.file == 0) {
        return static_cast<char>(std::max<int>(std::bit_width(value.number), 12));
    }
    return static_cast<char>(value.count == 1 ? value.number / 128 : value.number % (value.file == 's' ? 4 : 2));
}

KERNELMILL_INLINE bool instruction_form::read(std::string_view line) {
    key.clear();
    values = {};
    if (!take_prefix(line, "\t") || line.empty() || line[0] < 'a' || line.find('.') != std::string_view::npos) {
        return false;
    }
    while (!line.empty()) {
        auto const length = static_cast<std::size_t>(
            std::ranges::find_if(line, [](char letter) { return letter == ' ' || letter == ','; }) - line.begin());
        std::string_view const word = line.substr(0, std::max<std::size_t>(length, 1));
        line.remove_prefix(word.size());
        std::optional<form_value> const value = value_named(word);
        auto const place = value ? std::ranges::find(values, *value) - values.begin() : 8;
        if (place == 8) {
            key += word;
            continue;
        }
        if (place == std::ssize(values)) {
            values.push_back(*value);
        }
        key += {'%', word[0], static_cast<char>(place), static_cast<char>(value->count), class_of(*value)};
    }
    return true;
}

} // namespace kernelmill::detail
