// A typed definition as constant data, and its expansion through the builder that `dynamic` uses. The expansion is not
// a template, so a kernel costs the compiler only its data.
#pragma once

#include <kernelmill/define/definition.hpp>
#include <kernelmill/define/statement_kind.hpp>
#include <kernelmill/numeric/exact_number.hpp>

#include <initializer_list>
#include <span>

namespace kernelmill::detail {

/// One for each type of value. Numbers are not part of a type: they travel beside it, in the order they were written.
struct recipe {
    enum class step : std::uint8_t {
        tensor,
        scalar,
        number,
        cast,
        apply,
        contract,
        reduce,
        place,
        gather,
        variable,
        earlier
    };

    step what = step::number;
    /// If false, `type` is chosen at run time or, for a variable, by its first assignment.
    bool typed = false;
    element_type type{};
    function which{};
    conversion how{};
    term::place::of place{};
    variable_home home{};
    bool has_numbers = false;
    int padding = swizzled_rows;
    /// Of a tensor, a scalar or a variable; or the dimension that a value works along.
    std::string_view name;
    /// Of a gather, those that its operands after the first index.
    std::span<std::string_view const> axes;
    /// Of a tensor's axes, if any has blocks.
    std::span<int const> blocks;
    /// Null after the last.
    recipe const* operands[1 + most_indexed_axes]{};
};

/// Its numbers are those of `value`, `end`, `target`, `body` and `otherwise`, in that order.
struct statement_recipe {
    statement_kind what = statement_kind::no_op;
    recipe const* target = nullptr;
    recipe const* value = nullptr;
    recipe const* end = nullptr;
    /// The dimensions of a grid or a loop; or the name of a check.
    std::span<std::string_view const> names;
    /// For each of those dimensions, the size that is fixed for its tiles, or 0.
    std::span<int const> tiles;
    int step = 1;
    int unroll = 1;
    std::span<statement_recipe const* const> body;
    std::span<statement_recipe const* const> otherwise;
    update how = update::replace;
};

/// For a tensor or scalar of `any_type`.
struct chosen_type {
    std::string_view name;
    element_type type{};
};

/// Tensors and scalars are declared in the order of their first use, and a store uses its value before its tensor.
KERNELMILL_INLINE definition expand_stores(std::string_view name, std::initializer_list<statement_recipe const*> stores,
                                           exact_number const* numbers, std::initializer_list<chosen_type> types);
KERNELMILL_INLINE definition expand_grid(std::string_view name, statement_recipe const& grid,
                                         exact_number const* numbers, std::initializer_list<chosen_type> types);

} // namespace kernelmill::detail
