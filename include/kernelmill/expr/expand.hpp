// What each of the users' functions and conversions is, as an expression.
#pragma once

#include <kernelmill/expr/formula.hpp>
#include <kernelmill/expr/function.hpp>
#include <kernelmill/support/lean_vector.hpp>

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/fold_left.hpp>

namespace kernelmill::detail {

/// The operands' types follow `rule_of(which)`. `wanted` is the type of the result. Of the costly functions, `which` is
/// among `Functions`.
template <class Functions = costly_functions>
formula expand_function(function which, lean_vector<formula> const& operands, element_type wanted);

using function_expander = decltype(&expand_function<>);

template <class Applied, function... Listed>
concept one_of_functions = ((Applied::which == Listed) || ...);

/// The kinds of expression that only costly functions expand to. Each overload gives those of some functions.
struct special_kinds_of {
    kind_set<ex::exp2, ex::round> operator()(one_of_functions<function::exp, function::exp2> auto) const;
    kind_set<ex::exp2, ex::round, ex::reciprocal> operator()(
        one_of_functions<function::tanh, function::sigmoid, function::silu, function::gelu, function::erf> auto) const;
    kind_set<ex::log2, ex::reciprocal> operator()(applies<function::log2>) const;
    kind_set<ex::square_root, ex::reciprocal_root>
    operator()(one_of_functions<function::sqrt, function::rsqrt> auto) const;
    kind_set<ex::reciprocal>
    operator()(one_of_functions<function::divide, function::modulo, function::reciprocal> auto) const;
    kind_set<ex::round> operator()(one_of_functions<function::round, function::sin, function::cos> auto) const;
    kind_set<ex::exp2, ex::log2, ex::round, ex::reciprocal> operator()(applies<function::pow>) const;
    kind_set<ex::random_step> operator()(applies<function::random_step>) const;
    kind_set<> operator()(one_of_functions<function::random_bits, function::random_uniform> auto) const;

    template <class Set, class Applied>
    constexpr auto operator()(Set /*so_far*/, Applied /*next*/) const {
        return kinds_plus<Set, decltype((*this)(Applied{}))>{};
    }
};

template <class... Functions>
auto special_kinds(kind_set<Functions...>)
    -> decltype(boost::hana::fold_left(boost::hana::basic_tuple<Functions...>{}, kind_set<>{}, special_kinds_of{}));

/// What a back end must be able to compute for a kernel with these costly functions.
template <class Functions>
using expression_kinds =
    kinds_minus<ex::machine_kinds,
                kinds_minus<decltype(special_kinds(costly_functions{})), decltype(special_kinds(Functions{}))>>;

#ifdef KERNELMILL_SEPARATE_COMPILATION
extern template formula expand_function<>(function, lean_vector<formula> const&, element_type);
#endif

/// The operand has the `code_type` of `from`, and the result that of `wanted`.
KERNELMILL_INLINE formula expand_conversion(conversion how, formula operand, element_type from, element_type wanted);

/// An unsigned integer of at least 32 bits that orders as the number does, with -0 below 0 and every NaN on top.
KERNELMILL_INLINE formula order_key_of(formula number);
KERNELMILL_INLINE formula number_of_key(formula key, value_type type);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/expr/expand.ipp>
#endif
