// Stores, and the typed kernel that they make up.
#pragma once

#include <kernelmill/define/typed/values.hpp>

namespace kernelmill {
namespace detail::typed {

/// Each has `parameters` and `kinds` as `facts` has, the `targets` that it writes, `steps`, and its numbers.
struct statement_base {};

/// What is written to, without its indices.
template <class Target>
struct whole_of {
    using type = Target;
};

/// As a target, it may lack dimensions of the grid, as a gather may.
template <class Target>
struct updated {
    using known = typename Target::known;
    static constexpr recipe steps{.what = recipe::step::gather};
};
template <class Target>
struct whole_of<updated<Target>> : whole_of<Target> {};

/// A store, a scatter or an assignment.
template <class Target, class Value, update How = update::replace>
struct stored : statement_base {
    using tensor = typename whole_of<Target>::type;
    using spanned = typename Target::known::dimensions;
    using known = combined<term::tensor, typename Value::known, typename Target::known>;
    using parameters = typename known::parameters;
    using kinds = typename known::kinds;
    using targets = kind_set<std::conditional_t<How == update::replace, Target, updated<Target>>>;
    static constexpr statement_recipe steps{
        .what = statement_kind::write, .target = &Target::steps, .value = &Value::steps, .how = How};
    static constexpr std::size_t number_count = Value::number_count + Target::number_count;

    numbers<number_count> written;
};

template <class T>
inline constexpr bool is_store = false;

template <class Target, class Value, update How>
inline constexpr bool is_store<stored<Target, Value, How>> = true;

template <update How, class Target, class Value>
constexpr auto as_update(stored<Target, Value> const& plain) {
    return stored<Target, Value, How>{{}, plain.written};
}
template <update How>
constexpr reported as_update(reported /*mistake*/) {
    return {};
}

template <class Target, class Value>
auto check_store() {
    using whole = typename whole_of<Target>::type;
    using target = typename Target::known;
    using source = typename Value::known;
    if constexpr (!requires { requires whole::plays == role::tensor || whole::plays == role::variable; }) {
        return found<mistake::store_to_other_than_tensor<first_input<Target>>>{};
    } else if constexpr (!source::dimensions::template within<typename target::dimensions>) {
        using left_over = first_of<kinds_minus<typename source::dimensions, typename target::dimensions>>;
        return found<mistake::output_lacks_dimension<whole::name, left_over::name>>{};
    } else if constexpr (!can_take_type(type_of_code(type_code<Value>), type_code<Target>)) {
        return found<mistake::stored_value_has_wrong_type<whole::name, typename target::element,
                                                          element_numbered<type_of_code(type_code<Value>).type>>>{};
    } else {
        return no_mistake{};
    }
}

template <class... Parameters>
union_of<typename Parameters::axes...> dimensions_of(kind_set<Parameters...>);

template <fixed_string Name, class... Stores>
struct kernel {
    static constexpr bool is_tile_program = false;
    using named = union_of<typename Stores::parameters...>;
    /// These are in the order of the expanded definition.
    using parameters = with_roles<named, role::tensor, role::scalar>;
    using dimensions = decltype(typed::dimensions_of(parameters{}));
    using contractions = union_of<typename Stores::known::contractions...>;
    using reduced = union_of<typename Stores::known::reduced...>;
    using outputs = kind_set<typename Stores::tensor...>;
    using all_kinds = union_of<typename Stores::kinds...>;
    /// The same type for all kernels with the same kinds of terms.
    using kinds = kinds_in<definition_kinds, all_kinds>;

    definition expand(std::initializer_list<chosen_type> types = {}) const {
        return expand_stores(Name.view(), {&Stores::steps...}, written.data(), types);
    }

    numbers<(Stores::number_count + ...)> written;
};

template <class T>
inline constexpr bool is_kernel = false;
template <fixed_string Name, class... Stores>
inline constexpr bool is_kernel<kernel<Name, Stores...>> = true;

/// How many of `Named` have this name.
template <fixed_string Name, class... Named>
inline constexpr int uses_of = (0 + ... + int{std::is_same_v<dim<Name>, dim<Named::name>>});

template <fixed_string Kernel, class... Parameters>
auto check_parameters(kind_set<Parameters...> /*parameters*/) {
    constexpr std::size_t tensors = (std::size_t{Parameters::plays == role::tensor} + ...);
    constexpr std::size_t scalars = (std::size_t{Parameters::plays == role::scalar} + ...);
    return first_mistake<
        mistake_if<(uses_of<Parameters::name, Parameters...> > 1), mistake::name_declared_twice<Parameters::name>>...,
        mistake_if<(tensors > most_tensors), mistake::too_many<Kernel, "tensors", tensors, most_tensors>>,
        mistake_if<(scalars > most_scalars), mistake::too_many<Kernel, "scalars", scalars, most_scalars>>>{};
}

template <class... Outputs>
auto check_outputs(kind_set<Outputs...> /*outputs*/) {
    return first_mistake<
        mistake_if<(uses_of<Outputs::name, Outputs...> > 1), mistake::tensor_stored_twice<Outputs::name>>...>{};
}

template <class... Named>
auto check_tensor_level(kind_set<Named...> /*named*/) {
    return first_mistake<mistake_if<(Named::plays > role::scalar && Named::plays != role::place),
                                    mistake::needs_tile_program<Named::name>>...>{};
}

template <fixed_string Name, class... Stores>
auto check_kernel() {
    if constexpr (!is_usable_name(Name.view())) {
        return found<mistake::unusable_name<Name>>{};
    } else if constexpr (sizeof...(Stores) == 0 || !(is_store<Stores> && ...)) {
        return found<mistake::kernel_needs_stores<Name>>{};
    } else {
        using made = kernel<Name, Stores...>;
        constexpr std::size_t dimensions = count_of<typename made::dimensions>;
        constexpr std::size_t contractions = count_of<typename made::contractions>;
        return first_mistake<decltype(typed::check_tensor_level(typename made::named{})),
                             decltype(typed::check_parameters<Name>(
                                 with_roles<typename made::named, role::tensor, role::counter>{})),
                             decltype(typed::check_outputs(typename made::outputs{})),
                             mistake_if<(dimensions > most_dimensions),
                                        mistake::too_many<Name, "dimensions", dimensions, most_dimensions>>,
                             mistake_if<(contractions > most_contractions),
                                        mistake::too_many<Name, "contractions", contractions, most_contractions>>>{};
    }
}

} // namespace detail::typed

/// `value` is repeated along the dimensions that it lacks. Values read what the tensors held before the launch.
template <detail::typed::value Tensor, class Value>
    requires detail::typed::value<Value> || detail::plain_number<Value>
constexpr auto store(Tensor const& tensor, Value const& value) {
    namespace typed = detail::typed;
    if constexpr (detail::any_reported<Tensor, Value>) {
        return detail::reported{};
    } else if constexpr (decltype(typed::check_store<Tensor, typed::node_of<Value>>()) finding; finding.wrong) {
        return detail::report<decltype(finding)>();
    } else {
        return typed::stored<Tensor, typed::node_of<Value>>{
            {}, typed::join_numbers(typed::numbers_of(value), tensor.written)};
    }
}

template <fixed_string Name, class... Stores>
constexpr auto kernel(Stores const&... stores) {
    namespace typed = detail::typed;
    if constexpr (detail::any_reported<Stores...>) {
        return detail::reported{};
    } else if constexpr (decltype(typed::check_kernel<Name, Stores...>()) finding; finding.wrong) {
        return detail::report<decltype(finding)>();
    } else {
        return typed::kernel<Name, Stores...>{typed::join_numbers(stores.written...)};
    }
}

} // namespace kernelmill
