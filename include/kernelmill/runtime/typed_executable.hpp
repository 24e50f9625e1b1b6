// An executable whose arguments the compiler checks.
#pragma once

#include <kernelmill/define/typed/bindings.hpp>
#include <kernelmill/runtime/executable.hpp>

namespace kernelmill {
namespace detail::typed {

/// `void` for what is not a view.
template <class Given>
struct viewed {
    using type = void;
};
template <class T>
struct viewed<view<T>> {
    using type = T;
};

/// Finds nothing unless `Binding` is the argument for `Parameter`.
template <class Parameter, bool Stored, class Binding>
auto check_argument() {
    using declared = typename Parameter::known::element;
    using elements = typename viewed<typename Binding::given_type>::type;
    using plain = std::remove_const_t<elements>;
    if constexpr (uses_of<Parameter::name, Binding> == 0) {
        return no_mistake{};
    } else if constexpr (!Parameter::is_tensor) {
        return mistake_if<!plain_number<typename Binding::given_type>, mistake::scalar_needs_number<Parameter::name>>{};
    } else {
        return first_mistake<
            mistake_if<std::is_void_v<elements>, mistake::tensor_needs_view<Parameter::name>>,
            mistake_if<!agreeing<declared, plain>, mistake::view_has_wrong_type<Parameter::name, declared, plain>>,
            mistake_if<Stored && std::is_const_v<elements>, mistake::output_view_is_const<Parameter::name>>>{};
    }
}

template <class Parameter, bool Stored, class... Bindings>
struct check_parameter
    : first_mistake<mistake_if<uses_of<Parameter::name, Bindings...> == 0, mistake::missing_argument<Parameter::name>>,
                    decltype(check_argument<Parameter, Stored, Bindings>())...> {};

template <class Outputs, class... Bindings, class... Parameters>
auto check_arguments(kind_set<Parameters...> parameters) {
    if constexpr (decltype(typed::check_names<Bindings...>(parameters)) finding; finding.wrong) {
        return finding;
    } else {
        return first_mistake<check_parameter<Parameters, Outputs::template has<Parameters>, Bindings...>...>{};
    }
}

template <class Kernel, class... Bindings>
auto arguments_of(Bindings const&... bindings) {
    using none = std::array<argument, 0>;
    if constexpr (any_reported<Kernel, Bindings...>) {
        return none{};
    } else if constexpr (decltype(typed::check_arguments<typename Kernel::outputs, Bindings...>(
                             typename Kernel::parameters{})) finding;
                         finding.wrong) {
        report<decltype(finding)>();
        return none{};
    } else {
        return std::array<argument, sizeof...(Bindings)>{argument(Bindings::name.view(), bindings.given)...};
    }
}

/// What has `any_type` takes the type of its argument.
template <class Kernel, std::size_t Count>
definition expand_for(Kernel const& kernel, std::array<argument, Count> const& arguments) {
    return std::apply([&](auto const&... given) { return kernel.expand({{name_of(given), type_of(given)}...}); },
                      arguments);
}

} // namespace detail::typed

/// What `compile` makes of a typed kernel: an `executable` that takes `name = view` and `name = number`, in any order.
template <class Kernel>
class typed_executable {
public:
    /// Not for users, who call `compile`.
    explicit typed_executable(executable const& untyped) : untyped_(untyped) {}

    template <class... Bindings>
    void operator()(on where, Bindings const&... bindings) const {
        untyped_(where, detail::typed::arguments_of<Kernel>(bindings...));
    }

    template <class... Bindings>
    void operator()(Bindings const&... bindings) const {
        untyped_(detail::typed::arguments_of<Kernel>(bindings...));
    }

    template <class... Bindings>
    program prepare(on where, Bindings const&... bindings) const {
        return untyped_.prepare(where, detail::typed::arguments_of<Kernel>(bindings...));
    }

    template <class... Bindings>
    program prepare(Bindings const&... bindings) const {
        return untyped_.prepare(detail::typed::arguments_of<Kernel>(bindings...));
    }

    generation_statistics statistics() const { return untyped_.statistics(); }

private:
    executable untyped_;
};

} // namespace kernelmill
