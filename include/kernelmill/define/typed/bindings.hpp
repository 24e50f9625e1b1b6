// The compiler's checks of named arguments, and of the element types that are chosen at run time.
#pragma once

#include <kernelmill/define/building/dynamic.hpp>
#include <kernelmill/define/typed/kernel.hpp>

namespace kernelmill::detail::typed {

template <class T>
inline constexpr bool is_binding = false;
template <fixed_string Name, class Given>
inline constexpr bool is_binding<binding<Name, Given>> = true;

/// Whether each argument names one of `Wanted`, and no two the same.
template <class... Bindings, class... Wanted>
auto check_names(kind_set<Wanted...> /*wanted*/) {
    if constexpr (!(is_binding<Bindings> && ...)) {
        constexpr std::size_t position = [] {
            std::size_t count = 1;
            static_cast<void>(((is_binding<Bindings> && ++count != 0) && ...));
            return count;
        }();
        return found<mistake::unnamed_argument<position>>{};
    } else {
        return first_mistake<
            mistake_if<uses_of<Bindings::name, Wanted...> == 0, mistake::unknown_argument<Bindings::name>>...,
            mistake_if<(uses_of<Bindings::name, Bindings...> > 1), mistake::repeated_argument<Bindings::name>>...>{};
    }
}

template <class... Parameters>
union_of<std::conditional_t<element<typename Parameters::known::element>, kind_set<>, kind_set<Parameters>>...>
    untyped_among(kind_set<Parameters...>);

template <class... Bindings, class... Untyped>
auto check_chosen_types(kind_set<Untyped...> untyped) {
    if constexpr (decltype(typed::check_names<Bindings...>(untyped)) finding; finding.wrong) {
        return finding;
    } else {
        return first_mistake<mistake_if<!kind_set<Bindings...>::template has<binding<Untyped::name, element_type>>,
                                        mistake::missing_element_type<Untyped::name>>...>{};
    }
}

/// Whether `Bindings` give each tensor and scalar of `any_type` its type, and nothing else.
template <class Kernel, class... Bindings>
using type_choices =
    decltype(typed::check_chosen_types<Bindings...>(decltype(typed::untyped_among(typename Kernel::parameters{})){}));

/// Mistakes are reported inside the functions that take a kernel, so these accept what an earlier one left.
template <class T>
concept kernel_or_reported = is_kernel<T> || std::same_as<T, reported>;

} // namespace kernelmill::detail::typed
