// Element-wise work. Operands have one element type, and are broadcast against each other by dimension name.
#pragma once

#include <kernelmill/define/dynamic.hpp>

namespace kernelmill {
namespace detail {

template <class... Operands>
concept function_operands =
    ((std::same_as<Operands, dynamic::value> || plain_number<Operands>) && ...) && !(plain_number<Operands> && ...);

template <function Which, class... Operands>
auto apply_function(Operands const&... operands) {
    return apply_dynamic(Which, {operands...});
}

} // namespace detail

template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto operator+(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::add>(left, right);
}

template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto operator-(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::subtract>(left, right);
}

template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto operator*(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::multiply>(left, right);
}

constexpr auto operator-(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::negate>(x);
}

/// max(x, 0).
constexpr auto relu(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::relu>(x);
}

/// The tanh form: x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3))).
constexpr auto gelu(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::gelu>(x);
}

} // namespace kernelmill
