// A graph's type says which kinds of operation it can hold and which properties passes have established. A pass that is
// left out or misplaced does not compile, and one with nothing to act on is never instantiated.
#pragma once

#include <kernelmill/graph/kernel_graph.hpp>
#include <kernelmill/support/callback.hpp>

#include <functional>
#include <memory>

namespace kernelmill {

/// Where a user's pass runs: when loops and tiles are there, but no LDS staging or layouts; or when those and the
/// barriers are there too, and only registers and addresses are left.
enum class pass_stage : std::uint8_t { tiled, staged };

} // namespace kernelmill

namespace kernelmill::detail {

/// Sees the graph after each pass that ran.
using pass_observer = std::function<void(std::string_view pass, kernel_graph const&)>;

template <class Kinds, class Properties>
struct graph {
    using kinds = Kinds;
    using properties = Properties;

    std::unique_ptr<kernel_graph> data;
    pass_observer observer;
};

/// A pass derives from this, hides what differs, and adds `name` and `static void run(kernel_graph&)`. The pass is also
/// the property that it has run.
struct pass {
    /// It runs if the graph can hold any of these, and only then changes the kinds.
    using acts_on = op::all_kinds;
    using adds = kind_set<>;
    using removes = kind_set<>;
    /// Properties that it needs, and those that it would spoil.
    using after = kind_set<>;
    using before = kind_set<>;
    /// Beside itself.
    using establishes = kind_set<>;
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

template <class Kinds, class Properties, std::derived_from<pass> Pass>
auto operator|(graph<Kinds, Properties>&& input, Pass /*pass*/) {
    using spoiled = kinds_in<kinds_plus<typename Pass::before, kind_set<Pass>>, Properties>;
    static_assert(check_order<pass_must_follow, Pass>(kinds_minus<typename Pass::after, Properties>{}) &&
                  check_order<pass_must_precede, Pass>(spoiled{}));
    using established = kinds_plus<kinds_plus<Properties, kind_set<Pass>>, typename Pass::establishes>;
    if constexpr ((kind_mask(Kinds{}) & kind_mask(typename Pass::acts_on{})) == 0) {
        return graph<Kinds, established>{std::move(input.data), std::move(input.observer)};
    } else {
        using kinds = kinds_plus<kinds_minus<Kinds, typename Pass::removes>, typename Pass::adds>;
        run_checked(Pass::name, &Pass::run, *input.data, kind_mask(kinds{}), input.observer);
        return graph<kinds, established>{std::move(input.data), std::move(input.observer)};
    }
}

struct attached_pass {
    std::string name;
    pass_stage stage{};
    std::function<void(kernel_graph&)> run;
};

KERNELMILL_INLINE void run_attached(pass_stage stage, kernel_graph& data, std::uint64_t kinds,
                                    pass_observer const& observer);

/// Runs the user's passes of a stage.
template <class Kinds, class Properties>
auto operator|(graph<Kinds, Properties>&& input, pass_stage stage) {
    run_attached(stage, *input.data, kind_mask(Kinds{}), input.observer);
    return std::move(input);
}

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/graph/stage.ipp>
#endif
