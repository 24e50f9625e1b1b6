// Applies an element-wise function to values of either form, typed or dynamic.
#pragma once

#include <kernelmill/define/building/dynamic.hpp>
#include <kernelmill/define/typed/values.hpp>

namespace kernelmill::detail {

template <class... Operands>
concept dynamic_function_operands = ((std::same_as<Operands, dynamic::value> || plain_number<Operands>) && ...);

/// Values of one form, and perhaps numbers.
template <class... Operands>
concept function_operands =
    !(plain_number<Operands> && ...) &&
    (dynamic_function_operands<Operands...> || ((typed::value<Operands> || plain_number<Operands>) && ...));

template <function Which, class... Operands>
constexpr auto apply_function(Operands const&... operands) {
    if constexpr (dynamic_function_operands<Operands...>) {
        return apply_dynamic(Which, {operands...});
    } else if constexpr (any_reported<Operands...>) {
        return reported{};
    } else if constexpr (!typed::plainly_sound<Which, typed::node_of<Operands>...>) {
        return report<decltype(typed::check_operands<Which, typed::node_of<Operands>...>())>();
    } else {
        using result = typed::applied<Which, typed::node_of<Operands>...>;
        // Instantiated one operation at a time, recipes never nest as deep as the expression does.
        static_assert(result::steps.which == Which);
        return result{{}, typed::join_numbers(typed::numbers_of(operands)...)};
    }
}

} // namespace kernelmill::detail
