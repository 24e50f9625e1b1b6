// What a kernel tells the host: the values that it prints, and where a check failed. Each message is a record in the
// device's log, which lies in memory as `message_layout` says.
#pragma once

#include <kernelmill/numeric/element_type.hpp>
#include <kernelmill/support/lean_vector.hpp>

#include <string>

namespace kernelmill::detail {

/// A statement that writes messages.
struct message_site {
    struct index {
        int dimension = 0;
        std::string name;
        /// The value lacks the dimension, and the number is the first place of a tile of several.
        bool starts_tile = false;
    };

    /// Tells it from the statements of any other kernel.
    std::uint32_t id = 0;
    /// Among the kernel's.
    int number = 0;
    std::string kernel;
    std::string name;
    element_type type{};
    lean_vector<index> indices;
};

/// An area starts with a record whose first word counts the messages, also those for which it has no room.
struct message_layout {
    // The words of a record. The sum of all the others, plus 1, shows that a failing kernel wrote it whole.
    static constexpr int site = 0;
    static constexpr int sum = 1;
    static constexpr int value = 2;
    static constexpr int first_index = 4;
    static constexpr int words = 16;
    static constexpr int bytes = 4 * words;

    int first_byte = 0;
    int records = 0;

    constexpr int end_byte() const { return first_byte + (1 + records) * bytes; }
};

inline constexpr message_layout failed_checks{0, 4096};
inline constexpr message_layout printed_values{failed_checks.end_byte(), 16384};

} // namespace kernelmill::detail
