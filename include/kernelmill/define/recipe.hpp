// A typed definition as constant data, and its expansion through the dynamic builder. The expansion is not a template,
// so a kernel costs the compiler only its data.
#pragma once

#include <kernelmill/define/dynamic.hpp>

#include <span>

namespace kernelmill::detail {

/// One for each type of value. Numbers are not part of a type: they travel beside it, in the order they were written.
struct recipe {
    enum class step : std::uint8_t { tensor, scalar, number, cast, apply, contract, reduce };

    step what = step::number;
    /// If false, `type` is chosen at run time.
    bool typed = false;
    element_type type{};
    function which{};
    bool has_numbers = false;
    /// Of a tensor, a scalar, or a contracted or reduced dimension.
    std::string_view name;
    std::span<std::string_view const> axes;
    /// Null after the last.
    recipe const* operands[3]{};
};

struct store_recipe {
    recipe const* tensor = nullptr;
    recipe const* value = nullptr;
};

/// For a tensor or scalar of `any_type`.
struct chosen_type {
    std::string_view name;
    element_type type{};
};

/// Tensors and scalars are declared in the order of their first use, and a store uses its value before its tensor.
KERNELMILL_INLINE definition expand_recipes(std::string_view name, std::initializer_list<store_recipe> stores,
                                            double const* numbers, std::initializer_list<chosen_type> types);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/define/recipe.ipp>
#endif
