// The statements of a tile program. Each takes effect for the whole workgroup before the next.
#pragma once

#include <kernelmill/define/typed/statement_types.hpp>
#include <kernelmill/define/typed/variables.hpp>

namespace kernelmill {

namespace detail::typed {

/// A `Size` of 0 is left to the schedule. A bound that is not given is `nothing`.
template <fixed_string Along, int Size = 0, class First = nothing, class End = nothing, int Step = 1>
struct tiles_of {
    static constexpr bool is_for_grid = std::same_as<First, nothing> && Step == 1;

    First first;
    End end;
};

template <int Factor>
struct unrolling {};

template <class Counter, class First, class End, int Step>
struct counted_range {
    First first;
    End end;
};

template <class T>
concept operand = value<T> || plain_number<T>;

template <int Factor>
using unroll_finding = mistake_if<(Factor<0 || Factor> most_unroll), mistake::unroll_out_of_range<Factor, most_unroll>>;

template <class Finding, class Heading>
constexpr auto heading_unless(auto const&... operands) {
    if constexpr (Finding::wrong) {
        report<Finding>();
        return reported_heading{};
    } else {
        return Heading{typed::join_numbers(numbers<0>{}, typed::numbers_of(operands)...)};
    }
}

template <statement_kind What, fixed_string Along, int Size, int Step, int Unroll, class First, class End>
constexpr auto bounded_heading(First const& first, End const& end) {
    if constexpr (any_reported<First, End>) {
        return reported_heading{};
    } else {
        return typed::heading_unless<
            first_mistake<unroll_finding<Unroll>, decltype(check_bound<nothing, node_of<First>>()),
                          decltype(check_bound<nothing, node_of<End>>())>,
            heading<What, node_of<First>, kind_set<dim<Along>>, nothing, node_of<End>, Step, Unroll, Size>>(first, end);
    }
}

/// Puts a statement for each extent that the grid gives in front of its body.
template <class Heading, class... Tiles>
struct grid_heading {
    constexpr auto operator()(auto const&... body) const { return Heading{}(body...); }
};

template <class Heading, fixed_string Along, int Size, class End, class... Rest>
struct grid_heading<Heading, tiles_of<Along, Size, nothing, End>, Rest...> {
    End extent;
    grid_heading<Heading, Rest...> rest;

    constexpr auto operator()(auto const&... body) const {
        if constexpr (std::same_as<End, nothing>) {
            return rest(body...);
        } else {
            return rest(typed::bounded_heading<statement_kind::extent, Along, 0, 1, 1>(extent, 0)(), body...);
        }
    }
};

template <class Heading>
constexpr auto make_grid_heading() {
    return grid_heading<Heading>{};
}

template <class Heading, class First, class... Rest>
constexpr auto make_grid_heading(First const& first, Rest const&... rest) {
    return grid_heading<Heading, First, Rest...>{first.end, typed::make_grid_heading<Heading>(rest...)};
}

/// A branch around a do-while. With few calls between the user's and a mistake, the compiler's trace is short.
template <class Repeat>
struct while_heading {
    Repeat head;

    template <class... Statements>
    constexpr auto operator()(Statements const&... body) const {
        using branch = heading<statement_kind::branch, typename Repeat::value>;
        return typed::make_compound<branch>(head.written, typed::make_compound<Repeat>(head.written, body...));
    }
};

template <statement_kind What, fixed_string Along, int Step = 1>
using collective_heading = heading<What, nothing, kind_set<dim<Along>>, nothing, nothing, Step>;

/// The body of a do-while.
template <class Make>
struct awaiting_condition {
    Make make;

    constexpr auto while_(operand auto const& condition) const { return make(condition); }
};

} // namespace detail::typed

/// All the tiles along a dimension.
template <fixed_string Along>
constexpr auto tiles(dim<Along> /*along*/) {
    return detail::typed::tiles_of<Along>{};
}

/// The same, with a size that neither the library nor a schedule can change.
template <int Size, fixed_string Along>
constexpr auto tiles(dim<Along> /*along*/) {
    if constexpr (Size < 1 || Size > detail::most_tile) {
        detail::report<detail::found<detail::mistake::fixed_tile_out_of_range<Along, Size, detail::most_tile>>>();
    }
    return detail::typed::tiles_of<Along, Size>{};
}

/// The tiles that hold the places from `first` to, but not including, `end`. Other places do not exist. A `Size` that
/// is not 0 is fixed.
template <int Size = 0, fixed_string Along, detail::typed::operand First, detail::typed::operand End>
constexpr auto tiles(dim<Along> along, First const& first, End const& end) {
    if constexpr (Size != 0) {
        kernelmill::tiles<Size>(along);
    }
    return detail::typed::tiles_of<Along, Size, First, End>{first, end};
}

/// The same from place 0. In the grid, `end` is a scalar or a number, and the extent of a dimension that no tensor has.
template <int Size = 0, fixed_string Along, detail::typed::operand End>
constexpr auto tiles(dim<Along> along, End const& end) {
    if constexpr (Size != 0) {
        kernelmill::tiles<Size>(along);
    }
    return detail::typed::tiles_of<Along, Size, detail::typed::nothing, End>{{}, end};
}

/// For a loop that starts at the last of the tiles.
template <fixed_string Along, int Size, class First, class End>
constexpr auto backwards(detail::typed::tiles_of<Along, Size, First, End> const& forwards) {
    return detail::typed::tiles_of<Along, Size, First, End, -1>{forwards.first, forwards.end};
}

/// From `first` to, but not including, `end`: upwards or, with a negative step, downwards.
template <int Step = 1, class Counter, detail::typed::operand First, detail::typed::operand End>
    requires(Counter::plays == detail::typed::role::counter)
constexpr auto range(Counter const& /*counter*/, First const& first, End const& end) {
    return detail::typed::counted_range<Counter, First, End, Step>{first, end};
}

/// A loop's body is repeated so many times, and a second loop does the trips that are left.
template <int Factor>
inline constexpr detail::typed::unrolling<Factor> unroll{};

/// `km::for_each_workgroup(km::tiles(m), km::tiles(n))(statements...)`: one workgroup for each combination of tiles.
template <fixed_string... Along, int... Sizes, class... Firsts, class... Ends, int... Steps>
constexpr auto for_each_workgroup(detail::typed::tiles_of<Along, Sizes, Firsts, Ends, Steps> const&... grid) {
    namespace typed = detail::typed;
    using none = typed::nothing;
    using heading =
        typed::heading<detail::statement_kind::grid, none, detail::kind_set<dim<Along>...>, none, none, 1, 1, Sizes...>;
    using finding =
        detail::first_mistake<detail::mistake_if<!typed::tiles_of<Along, Sizes, Firsts, Ends, Steps>::is_for_grid,
                                                 detail::mistake::range_in_the_grid<Along>>...>;
    if constexpr (finding::wrong) {
        detail::report<finding>();
        return typed::reported_heading{};
    } else if constexpr ((std::same_as<Ends, none> && ...)) {
        return heading{};
    } else {
        return typed::make_grid_heading<heading>(grid...);
    }
}

/// `km::for_each(km::tiles(k))(statements...)`. Inside, a tensor means its current tile.
template <fixed_string Along, int Size, class First, class End, int Step, int Unroll = 1>
constexpr auto for_each(detail::typed::tiles_of<Along, Size, First, End, Step> const& tiled,
                        detail::typed::unrolling<Unroll> /*unroll*/ = {}) {
    namespace typed = detail::typed;
    using none = typed::nothing;
    constexpr auto loop = detail::statement_kind::tile_loop;
    if constexpr (std::same_as<End, none>) {
        return typed::heading_unless<
            typed::unroll_finding<Unroll>,
            typed::heading<loop, none, detail::kind_set<dim<Along>>, none, none, Step, Unroll, Size>>();
    } else if constexpr (std::same_as<First, none>) {
        return typed::bounded_heading<loop, Along, Size, Step, Unroll>(0, tiled.end);
    } else {
        return typed::bounded_heading<loop, Along, Size, Step, Unroll>(tiled.first, tiled.end);
    }
}

template <fixed_string Along, class... More>
constexpr auto for_each_workgroup(dim<Along> /*along*/, More... /*more*/) {
    detail::report<detail::found<detail::mistake::dimension_for_its_tiles<Along>>>();
    return detail::typed::reported_heading{};
}

template <fixed_string Along>
constexpr auto for_each(dim<Along> /*along*/) {
    detail::report<detail::found<detail::mistake::dimension_for_its_tiles<Along>>>();
    return detail::typed::reported_heading{};
}

/// `km::for_each(km::range(i, 0, count))(statements...)`. The bounds are computed once.
template <class Counter, class First, class End, int Step, int Unroll = 1>
constexpr auto for_each(detail::typed::counted_range<Counter, First, End, Step> const& counted,
                        detail::typed::unrolling<Unroll> /*unroll*/ = {}) {
    namespace typed = detail::typed;
    using first = typed::node_of<First>;
    using end = typed::node_of<End>;
    if constexpr (detail::any_reported<First, End>) {
        return typed::reported_heading{};
    } else {
        return typed::heading_unless<
            detail::first_mistake<detail::mistake_if<Step == 0, detail::mistake::range_has_no_step<Counter::name>>,
                                  typed::unroll_finding<Unroll>, decltype(typed::check_bound<Counter, first>()),
                                  decltype(typed::check_bound<Counter, end>())>,
            typed::heading<detail::statement_kind::counted_loop, first, detail::kind_set<>, Counter, end, Step,
                           Unroll>>(counted.first, counted.end);
    }
}

/// `km::with_tile(km::tiles<64>(n), 3)(statements...)`. A tile past the last has no elements.
template <fixed_string Along, int Size, detail::typed::operand Tile>
constexpr auto with_tile(detail::typed::tiles_of<Along, Size> /*tiles*/, Tile const& tile) {
    namespace typed = detail::typed;
    using none = typed::nothing;
    using chosen = typed::node_of<Tile>;
    if constexpr (detail::any_reported<Tile>) {
        return typed::reported_heading{};
    } else {
        return typed::heading_unless<decltype(typed::check_bound<none, chosen>()),
                                     typed::heading<detail::statement_kind::chosen_tile, chosen,
                                                    detail::kind_set<dim<Along>>, none, none, 1, 1, Size>>(tile);
    }
}

/// The same where the size is given elsewhere.
template <fixed_string Along>
constexpr auto with_tile(dim<Along> along, detail::typed::operand auto const& tile) {
    return kernelmill::with_tile(kernelmill::tiles(along), tile);
}

/// `km::if_(condition)(statements...).else_(statements...)`. A condition that has dimensions chooses for each element.
constexpr auto if_(detail::typed::operand auto const& condition) {
    return detail::typed::conditional_heading<detail::statement_kind::branch>(condition);
}

/// `km::do_(statements...).while_(condition)`
constexpr auto do_(auto const&... body) {
    auto const make = [body...](auto const& condition) {
        return detail::typed::conditional_heading<detail::statement_kind::repeat>(condition)(body...);
    };
    return detail::typed::awaiting_condition<decltype(make)>{make};
}

/// `km::while_(condition)(statements...)`
constexpr auto while_(detail::typed::operand auto const& condition) {
    namespace typed = detail::typed;
    auto const head = typed::conditional_heading<detail::statement_kind::repeat>(condition);
    if constexpr (requires { head.written; }) {
        return typed::while_heading<std::remove_const_t<decltype(head)>>{head};
    } else {
        return head;
    }
}

/// `km::for_(first, condition, next)(statements...)`, as in C.
constexpr auto for_(auto const& first, detail::typed::operand auto const& condition, auto const& next) {
    return [first, condition, next](auto const&... body) { return if_(true)(first, while_(condition)(body..., next)); };
}

/// A variable that is used only inside starts at zero each time, and its registers are free afterwards.
constexpr auto scope(auto const&... body) { return detail::typed::heading<detail::statement_kind::scope>{}(body...); }

/// On AMD, its instructions stay together and in their order.
constexpr auto block(auto const&... body) { return detail::typed::heading<detail::statement_kind::block>{}(body...); }

/// `km::scan(n)(v = km::earlier(v) + v)`: each place of the tile gets the combination of all up to its own. The rule
/// assigns variables from their own values and the earlier ones. It must be associative.
template <fixed_string Along>
constexpr auto scan(dim<Along> /*along*/) {
    return detail::typed::collective_heading<detail::statement_kind::scan, Along>{};
}

/// The same, but every place gets the combination of the whole tile.
template <fixed_string Along>
constexpr auto reduce(dim<Along> /*along*/) {
    return detail::typed::collective_heading<detail::statement_kind::reduce, Along>{};
}

/// Puts the tile of `key` in rising order, with NaN last, and moves the other variables alike. Equal keys keep their
/// order.
template <fixed_string Along, detail::typed::value... Others>
constexpr auto sort(dim<Along> /*along*/, detail::typed::value auto const& key, Others const&... others) {
    return detail::typed::collective_heading<detail::statement_kind::sort, Along>{}(
        kernelmill::store(key, key), kernelmill::store(others, others)...);
}

/// The same in falling order, with NaN first.
template <fixed_string Along, detail::typed::value... Others>
constexpr auto sort_descending(dim<Along> /*along*/, detail::typed::value auto const& key, Others const&... others) {
    return detail::typed::collective_heading<detail::statement_kind::sort, Along, -1>{}(
        kernelmill::store(key, key), kernelmill::store(others, others)...);
}

/// An assert: the kernel stops unless the condition holds for every element.
template <fixed_string Name, detail::typed::operand Condition = bool>
constexpr auto check(Condition const& condition = false) {
    namespace typed = detail::typed;
    if constexpr (!typed::is_usable_name(Name.view())) {
        return detail::report<detail::found<detail::mistake::unusable_name<Name>>>();
    } else {
        auto const head =
            typed::conditional_heading<detail::statement_kind::check, detail::kind_set<dim<Name>>>(condition);
        if constexpr (requires { head.written; }) {
            return typed::compound<std::remove_const_t<decltype(head)>>{{}, head.written};
        } else {
            return detail::reported{};
        }
    }
}

/// Prints each element of the value that exists, with its indices.
template <fixed_string Name, detail::typed::value Value>
constexpr auto print(Value const& value) {
    namespace typed = detail::typed;
    if constexpr (!typed::is_usable_name(Name.view())) {
        return detail::report<detail::found<detail::mistake::unusable_name<Name>>>();
    } else if constexpr (detail::any_reported<Value>) {
        return detail::reported{};
    } else {
        using head = typed::heading<detail::statement_kind::print, typed::node_of<Value>, detail::kind_set<dim<Name>>>;
        return typed::compound<head>{{}, typed::numbers_of(value)};
    }
}

/// The work-items meet, with their earlier LDS accesses done. The library adds those that a program's order needs.
inline constexpr detail::typed::compound<detail::typed::heading<detail::statement_kind::barrier>> barrier{};

/// Each wave waits until all its loads and stores have finished.
inline constexpr detail::typed::compound<detail::typed::heading<detail::statement_kind::wait_all>> wait_all{};

/// On AMD, no instruction moves across it.
inline constexpr detail::typed::compound<detail::typed::heading<detail::statement_kind::no_op>> no_op{};

template <fixed_string Name, class Heading, class Body, class Otherwise>
constexpr auto kernel(detail::typed::compound<Heading, Body, Otherwise> const& work) {
    namespace typed = detail::typed;
    using grid = typed::compound<Heading, Body, Otherwise>;
    if constexpr (decltype(typed::check_tile_kernel<Name, grid>()) finding; finding.wrong) {
        return detail::report<decltype(finding)>();
    } else {
        return typed::tile_kernel<Name, grid>{work.written};
    }
}

} // namespace kernelmill
