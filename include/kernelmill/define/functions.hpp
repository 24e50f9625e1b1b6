// Element-wise work. Operands have one element type, and are broadcast against each other by dimension name.
#pragma once

#include <kernelmill/define/values.hpp>

namespace kernelmill {
namespace detail {

template <class... Operands>
concept dynamic_function_operands = ((std::same_as<Operands, dynamic::value> || plain_number<Operands>) && ...);

/// Values of one form, typed or dynamic, and perhaps numbers.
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
    } else if constexpr (!typed::plainly_sound<typed::node_of<Operands>...>) {
        return report<decltype(typed::check_operands<typed::node_of<Operands>...>())>();
    } else {
        using result = typed::applied<Which, typed::node_of<Operands>...>;
        // Instantiated one operation at a time, recipes never nest as deep as the expression does.
        static_assert(result::steps.which == Which);
        return result{{}, typed::join_numbers(typed::numbers_of(operands)...)};
    }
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

template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto operator/(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::divide>(left, right);
}

/// NaN if either is.
template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto min(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::min>(left, right);
}

/// NaN if either is.
template <class Left, class Right>
    requires detail::function_operands<Left, Right>
constexpr auto max(Left const& left, Right const& right) {
    return detail::apply_function<detail::function::max>(left, right);
}

constexpr auto abs(detail::function_operands auto const& x) { return detail::apply_function<detail::function::abs>(x); }

constexpr auto exp(detail::function_operands auto const& x) { return detail::apply_function<detail::function::exp>(x); }

constexpr auto exp2(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::exp2>(x);
}

constexpr auto log2(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::log2>(x);
}

/// 1 / x.
constexpr auto reciprocal(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::reciprocal>(x);
}

constexpr auto sqrt(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::sqrt>(x);
}

/// 1 / sqrt(x).
constexpr auto rsqrt(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::rsqrt>(x);
}

constexpr auto tanh(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::tanh>(x);
}

/// 1 / (1 + exp(-x)).
constexpr auto sigmoid(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::sigmoid>(x);
}

/// x * sigmoid(x).
constexpr auto silu(detail::function_operands auto const& x) {
    return detail::apply_function<detail::function::silu>(x);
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
