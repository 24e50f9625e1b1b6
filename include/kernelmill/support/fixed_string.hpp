// A string literal as a template argument.
#pragma once

#include <cstddef>
#include <string_view>

namespace kernelmill {

/// Outside `detail` to keep compilers' messages short. The letters are a plain array, which they print as text.
template <std::size_t Size>
struct fixed_string {
    char letters[Size]{};

    constexpr fixed_string(char const (&literal)[Size]) {
        for (std::size_t at = 0; at < Size; ++at) {
            letters[at] = literal[at];
        }
    }

    constexpr std::string_view view() const { return {letters, Size - 1}; }
};

} // namespace kernelmill
