// The types of a tile program's statements, and the compiler's checks of them.
#pragma once

#include <kernelmill/define/typed/kernel.hpp>
#include <kernelmill/define/typed/statement_mistakes.hpp>

namespace kernelmill::detail::typed {

/// Stands where a statement has no value.
struct nothing {
    using known = facts<any_type, kind_set<>, kind_set<>, kind_set<>>;
    static constexpr std::size_t number_count = 0;
};

template <class Node>
inline constexpr recipe const* recipe_of = &Node::steps;

template <>
inline constexpr recipe const* recipe_of<nothing> = nullptr;

/// Among the kinds of a statement: it, or one within it, is of this kind; or chooses this dimension's tile.
template <statement_kind What>
struct has_statement {};

template <class Dimension>
struct chooses_tile {};

template <class... Statements>
struct sequence {
    using parameters = union_of<typename Statements::parameters...>;
    using kinds = union_of<typename Statements::kinds...>;
    using targets = union_of<typename Statements::targets...>;
    static constexpr std::array<statement_recipe const*, sizeof...(Statements)> steps{&Statements::steps...};
    static constexpr std::size_t number_count = (0 + ... + Statements::number_count);
};

/// All of a statement but its bodies. `Names` are dimensions or, of a check or a print, its name. `Tiles` has a size,
/// or 0, for each dimension.
template <statement_kind What, class Value = nothing, class Names = kind_set<>, class Counter = nothing,
          class End = nothing, int Step = 1, int Unroll = 1, int... Tiles>
struct heading;

template <class Heading, class Body = sequence<>, class Otherwise = sequence<>>
struct compound;

template <class Heading, class... Bodies, class... Statements>
constexpr auto make_compound(auto const& so_far, Statements const&... statements);

template <statement_kind What, class Value, class... Names, class Counter, class End, int Step, int Unroll,
          int... Tiles>
struct heading<What, Value, kind_set<Names...>, Counter, End, Step, Unroll, Tiles...> {
    static constexpr statement_kind what = What;
    using value = Value;
    using counter = Counter;
    using names = kind_set<Names...>;
    using chosen = std::conditional_t<writes_messages(What) || What == statement_kind::extent || is_collective(What),
                                      kind_set<>, kind_set<chooses_tile<Names>...>>;
    using known = combined<has_statement<What>, typename Value::known, typename End::known>;
    static constexpr std::array<std::string_view, sizeof...(Names)> texts{Names::name.view()...};
    static constexpr std::array<int, sizeof...(Tiles)> tiles{Tiles...};
    static constexpr statement_recipe steps{
        What, recipe_of<Counter>, recipe_of<Value>, recipe_of<End>, texts, tiles, Step, Unroll};
    static constexpr std::size_t number_count = Value::number_count + End::number_count;

    numbers<number_count> written;

    template <class... Statements>
    constexpr auto operator()(Statements const&... body) const {
        return typed::make_compound<heading>(written, body...);
    }
};

template <class Heading, class Body, class Otherwise>
struct compound : statement_base {
    using head = Heading;
    using parameters = union_of<typename Heading::known::parameters,
                                kinds_minus<typename Body::parameters, kind_set<typename Heading::counter>>,
                                typename Otherwise::parameters>;
    using kinds = union_of<typename Heading::known::kinds, typename Heading::chosen, typename Body::kinds,
                           typename Otherwise::kinds>;
    using targets = union_of<typename Body::targets, typename Otherwise::targets>;
    static constexpr statement_recipe steps = [] {
        statement_recipe whole = Heading::steps;
        whole.body = Body::steps;
        whole.otherwise = Otherwise::steps;
        return whole;
    }();
    static constexpr std::size_t number_count = Heading::number_count + Body::number_count + Otherwise::number_count;

    numbers<number_count> written;

    template <class... Statements>
        requires(Heading::what == statement_kind::branch && std::same_as<Otherwise, sequence<>>)
    constexpr auto else_(Statements const&... otherwise) const {
        return typed::make_compound<Heading, Body>(written, otherwise...);
    }

    /// Lets several workgroups share the loop. The rule makes each variable what it would be after the trips of two
    /// parts, from its own value and its `km::earlier` one.
    template <class... Statements>
        requires(Heading::what == statement_kind::tile_loop && std::same_as<Otherwise, sequence<>>)
    constexpr auto join(Statements const&... rule) const {
        return typed::make_compound<Heading, Body>(written, rule...);
    }
};

/// What is left of a heading after a mistake in it.
struct reported_heading {
    constexpr reported operator()(auto const&... /*body*/) const { return {}; }
};

template <class T>
concept statement_type = std::is_base_of_v<statement_base, T>;

template <class Needed, class Target, template <fixed_string, fixed_string> class Mistake>
auto check_target_has() {
    using lacked = kinds_minus<Needed, typename Target::known::dimensions>;
    if constexpr (count_of<lacked> != 0) {
        return found<Mistake<whole_of<Target>::type::name, first_of<lacked>::name>>{};
    } else {
        return no_mistake{};
    }
}

template <class Differs, class Kinds, class... Targets>
auto check_divergent_body(kind_set<Targets...> /*targets*/) {
    constexpr auto along = first_of<Differs>::name;
    return first_mistake<mistake_if<Kinds::template has<has_statement<statement_kind::barrier>>,
                                    mistake::barrier_under_divergent_lanes<along>>,
                         mistake_if<Kinds::template has<term::contraction> || Kinds::template has<term::reduction> ||
                                        Kinds::template has<term::block_reduction>,
                                    mistake::reduction_under_divergent_lanes<along>>,
                         decltype(check_target_has<Differs, Targets, mistake::written_under_divergent_lanes>())...>{};
}

/// Scatters and variables may lack a dimension of the grid.
template <class Grid, class... Targets>
auto check_grid_targets(kind_set<Targets...> /*targets*/) {
    return first_mistake<
        decltype(check_target_has<std::conditional_t<Targets::steps.what == recipe::step::tensor, Grid, kind_set<>>,
                                  Targets, mistake::output_lacks_grid_dimension>())...>{};
}

template <class Body, class... Names>
auto check_chosen_tiles(kind_set<Names...> /*names*/) {
    return first_mistake<
        mistake_if<Body::kinds::template has<chooses_tile<Names>> || (uses_of<Names::name, Names...> > 1),
                   mistake::tile_is_already_chosen<Names::name>>...>{};
}

template <class Heading, class... Statements>
auto check_body() {
    if constexpr (!(statement_type<Statements> && ...)) {
        return first_mistake<mistake_if<!statement_type<Statements>, mistake::not_a_statement<Statements>>...>{};
    } else {
        using body = sequence<Statements...>;
        using differs = typename Heading::known::dimensions;
        if constexpr (count_of<differs> != 0) {
            // The condition of a do-while is computed by the lanes that are left.
            using kinds = std::conditional_t<Heading::what == statement_kind::repeat,
                                             union_of<typename body::kinds, typename Heading::known::kinds>,
                                             typename body::kinds>;
            return check_divergent_body<differs, kinds>(typename body::targets{});
        } else {
            using grid = std::conditional_t<Heading::what == statement_kind::grid, typename Heading::names, kind_set<>>;
            return first_mistake<decltype(check_chosen_tiles<body>(typename Heading::names{})),
                                 decltype(check_grid_targets<grid>(typename body::targets{}))>{};
        }
    }
}

/// Adds one more body to those that a statement has so far.
template <class Heading, class... Bodies, class... Statements>
constexpr auto make_compound(auto const& so_far, Statements const&... statements) {
    if constexpr (any_reported<Statements...>) {
        return reported{};
    } else if constexpr (decltype(typed::check_body<Heading, Statements...>()) finding; finding.wrong) {
        return report<decltype(finding)>();
    } else {
        return compound<Heading, Bodies..., sequence<Statements...>>{
            {}, typed::join_numbers(so_far, statements.written...)};
    }
}

template <class Condition>
auto check_condition() {
    return mistake_if<!has_type_in<Condition>(truth_type), mistake::condition_is_not_boolean<offender<Condition>>>{};
}

/// Of a loop or a tile. `Model` is what gives its type.
template <class Model, class Bound>
auto check_bound() {
    using differs = typename Bound::known::dimensions;
    if constexpr (count_of<differs> != 0) {
        return found<mistake::bound_differs_between_elements<first_input<Bound>, first_of<differs>::name>>{};
    } else if constexpr (std::same_as<Model, nothing>) {
        return mistake_if<!has_type_in<Bound>(integer_types), mistake::index_is_not_an_integer<offender<Bound>>>{};
    } else {
        return check_operands<function::less, Model, Bound>();
    }
}

template <statement_kind What, class Names = kind_set<>, class Condition>
constexpr auto conditional_heading(Condition const& condition) {
    if constexpr (any_reported<Condition>) {
        return reported_heading{};
    } else if constexpr (decltype(typed::check_condition<node_of<Condition>>()) finding; finding.wrong) {
        report<decltype(finding)>();
        return reported_heading{};
    } else {
        return heading<What, node_of<Condition>, Names>{typed::numbers_of(condition)};
    }
}

template <class... Targets>
union_of<kind_set<typename whole_of<Targets>::type>...> wholes_of(kind_set<Targets...>);

template <fixed_string Name, class Grid>
struct tile_kernel {
    static constexpr bool is_tile_program = true;
    using parameters = with_roles<typename Grid::parameters, role::tensor, role::scalar>;
    using outputs = with_roles<decltype(typed::wholes_of(typename Grid::targets{})), role::tensor>;
    using all_kinds = typename Grid::kinds;
    /// Variables stand for all that only a tile program has.
    using kinds = kinds_in<definition_kinds, union_of<typename Grid::kinds, kind_set<term::variable>>>;

    definition expand(std::initializer_list<chosen_type> types = {}) const {
        return expand_grid(Name.view(), Grid::steps, written.data(), types);
    }

    numbers<Grid::number_count> written;
};

template <fixed_string Name, class Grid>
inline constexpr bool is_kernel<tile_kernel<Name, Grid>> = true;

template <fixed_string Name, class Grid>
auto check_tile_kernel() {
    using counters = with_roles<typename Grid::parameters, role::counter>;
    if constexpr (!is_usable_name(Name.view())) {
        return found<mistake::unusable_name<Name>>{};
    } else if constexpr (Grid::head::what != statement_kind::grid ||
                         count_of<typename tile_kernel<Name, Grid>::outputs> == 0) {
        return found<mistake::kernel_needs_stores<Name>>{};
    } else if constexpr (count_of<counters> != 0) {
        return found<mistake::counter_outside_its_loop<first_of<counters>::name>>{};
    } else {
        return check_parameters<Name>(with_roles<typename Grid::parameters, role::tensor, role::variable>{});
    }
}

} // namespace kernelmill::detail::typed
