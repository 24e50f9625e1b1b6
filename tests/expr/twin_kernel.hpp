// Builds a km::dynamic kernel over (row, column), and beside it the same values in the plain reference.
#pragma once

#include "samples.hpp"

#include <kernelmill/define/building/dynamic.hpp>
#include <kernelmill/runtime/device.hpp>

#include <string>

namespace kernelmill::test {

/// Where an input comes from, which decides when it is known and whether lanes share it.
enum class origin : std::uint8_t { constant, scalar, single, per_row, per_lane };

class twin_kernel {
public:
    /// A place among the kernel's values.
    using node = std::size_t;

    twin_kernel(std::size_t rows, std::size_t columns) : rows_(rows), columns_(columns) {}

    /// How many numbers an input holds.
    std::size_t size_of(origin from) const {
        return from == origin::per_lane ? rows_ * columns_ : from == origin::per_row ? rows_ : 1;
    }
    std::size_t free_tensors() const { return detail::most_tensors - tensors_; }

    node input(origin from, element_type type, std::vector<u64> const& bits);
    /// Not all operands are constants. An approximate result is stored, and the reference goes on from what was stored:
    /// so all else is exact, and a value that a kernel computes twice, differently, shows.
    node apply(typed_function applied, std::vector<node> const& operands);
    /// Not of a constant.
    node convert(typed_conversion converted, node operand);
    void store(node result);

    struct verdict {
        /// About the first wrong element, if there is one.
        std::string fault;
        /// Elements that come from the bits of a NaN, and so may be anything.
        std::size_t unspecified = 0;
        std::size_t compared = 0;
    };

    verdict run_on(device const& where) const;
    /// Its code for any sizes.
    std::string text_for(target gpu) const;

private:
    struct record {
        element_type type{};
        std::optional<dynamic::value> value;
        std::optional<origin> from;
        std::vector<u64> bits;
        std::optional<typed_function> applied;
        typed_conversion converted;
        std::vector<node> operands;
        bool stored = false;
    };
    /// For each node, a number for each element; none for those that are not stored.
    using results = std::vector<std::vector<u64>>;
    using known_numbers = std::vector<std::optional<number>>;

    node add(record made);
    detail::dynamic_operand operand_of(node which) const;
    schedule schedule_for(target gpu) const;
    results launch(device const& where) const;
    std::optional<allowed> expected(record const& made, known_numbers const& known, std::size_t element) const;
    std::string text_of(node which, known_numbers const& known) const;

    std::size_t rows_;
    std::size_t columns_;
    std::size_t tensors_ = 0;
    dynamic kernel_{"twin"};
    dynamic::dimension row_ = dynamic::dim("row");
    dynamic::dimension column_ = dynamic::dim("column");
    std::vector<record> records_;
};

} // namespace kernelmill::test
