// What a pass is, and how it is applied to a graph. A pass that is left out or misplaced does not compile, and one with
// nothing to act on is never instantiated.
#pragma once

#include <kernelmill/graph/stage.hpp>
#include <kernelmill/support/callback.hpp>

namespace kernelmill::detail {

/// A pass derives from this, hides what differs, and adds a `name`. It is a visitor: for each kind that it changes it
/// has an overload `op_list operator()(kernel_graph&, op_id, Kind const&)`, which returns what is to stand in that
/// operation's place. Operations are visited innermost first, and then `finish(kernel_graph&)` is called, if it is
/// there.
///
/// One that must go through the graph in an order of its own has `static void apply(kernel_graph&)` instead, and lists
/// the kinds that it `acts_on`. If what it does differs by kind, that is a template over the graph's kinds.
struct pass {
    using acts_on = op::all_kinds;
    /// It is left out unless the graph can hold one of these too.
    using needs = op::all_kinds;
    /// It changes the kinds only if it runs.
    using adds = kind_set<>;
    using removes = kind_set<>;
    /// Properties that it needs, and those that it would spoil.
    using after = kind_set<>;
    using before = kind_set<>;
    /// Beside itself.
    using establishes = kind_set<>;
    /// It runs only on a target that has all of the first capabilities, and none of the second.
    using with = kind_set<>;
    using without = kind_set<>;
};

template <class Pass, class... Missing>
struct pass_must_follow {
    static_assert(sizeof...(Missing) == 0, "run the pass that establishes the property named above before this one");
    static constexpr bool checked = true;
};

template <class Pass, class... Present>
struct pass_must_precede {
    static_assert(sizeof...(Present) == 0, "run this pass once, before the one named above");
    static constexpr bool checked = true;
};

template <template <class...> class Check, class Pass, class... Offenders>
constexpr bool check_order(kind_set<Offenders...> /*offenders*/) {
    return Check<Pass, Offenders...>::checked;
}

/// Bit i is set for alternative i of `operation`.
template <class... Kinds>
constexpr std::uint64_t kind_mask(kind_set<Kinds...> /*kinds*/) {
    return (0ULL | ... | (1ULL << index_in<Kinds, operation>));
}

/// Runs `body` and checks what types cannot state. An internal error gets the pass's name.
KERNELMILL_INLINE void run_checked(std::string_view name, function_ref<void(kernel_graph&)> body, kernel_graph& data,
                                   std::uint64_t kinds, pass_observer const& observer);

KERNELMILL_INLINE void run_attached(pass_stage stage, kernel_graph& data, std::uint64_t kinds,
                                    pass_observer const& observer);

template <class Pass>
concept plain_walk = requires(kernel_graph& data) { Pass::apply(data); };

template <class Pass>
concept walking_pass = plain_walk<Pass> || requires(kernel_graph& data) { Pass::template apply<kind_set<>>(data); };

/// The kinds that a pass has an overload for.
template <class Pass>
struct rewritten_by {
    template <class Kind>
    static constexpr bool has =
        requires(Pass& visitor, kernel_graph& data, Kind const& kind) { visitor(data, op_id{}, kind); };
};

template <class Pass, class Kinds>
using acted_on = kinds_in<Kinds, std::conditional_t<walking_pass<Pass>, typename Pass::acts_on, rewritten_by<Pass>>>;

template <class Pass, class Kinds>
void apply_pass(kernel_graph& data) {
    if constexpr (walking_pass<Pass>) {
        Pass::template apply<Kinds>(data);
    } else {
        Pass visitor;
        data.replace_each([&](op_id which) {
            // A copy, as the pass may add operations.
            operation const held = data.operations[which];
            return is_among(Kinds{}, held)
                       ? visit_kinds<op_list>(Kinds{}, held,
                                              [&](auto const& kind) { return visitor(data, which, kind); })
                       : op_list{which};
        });
        if constexpr (requires { visitor.finish(data); }) {
            visitor.finish(data);
        }
    }
}

template <class Kinds, class Properties, std::derived_from<pass> Pass>
auto operator|(graph<Kinds, Properties>&& input, Pass const& /*pass*/) {
    using spoiled = kinds_in<kinds_plus<typename Pass::before, kind_set<Pass>>, Properties>;
    static_assert(check_order<pass_must_follow, Pass>(kinds_minus<typename Pass::after, Properties>{}) &&
                  check_order<pass_must_precede, Pass>(spoiled{}));
    using established = kinds_plus<kinds_plus<Properties, kind_set<Pass>>, typename Pass::establishes>;
    using acted = acted_on<Pass, Kinds>;
    constexpr bool suits_target = Pass::with::template within<Properties> &&
                                  std::same_as<kinds_in<typename Pass::without, Properties>, kind_set<>>;
    if constexpr (!suits_target || kind_mask(acted{}) == 0 ||
                  (kind_mask(Kinds{}) & kind_mask(typename Pass::needs{})) == 0) {
        return graph<Kinds, established>{std::move(input.data), std::move(input.observer)};
    } else {
        using kinds = kinds_plus<kinds_minus<Kinds, typename Pass::removes>, typename Pass::adds>;
        if constexpr (plain_walk<Pass>) {
            run_checked(Pass::name, &Pass::apply, *input.data, kind_mask(kinds{}), input.observer);
        } else {
            run_checked(Pass::name, &apply_pass<Pass, std::conditional_t<walking_pass<Pass>, Kinds, acted>>,
                        *input.data, kind_mask(kinds{}), input.observer);
        }
        return graph<kinds, established>{std::move(input.data), std::move(input.observer)};
    }
}

/// Runs the user's passes of a stage.
template <class Kinds, class Properties>
auto operator|(graph<Kinds, Properties>&& input, pass_stage stage) {
    run_attached(stage, *input.data, kind_mask(Kinds{}), input.observer);
    return std::move(input);
}

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/pass.ipp>
#endif
