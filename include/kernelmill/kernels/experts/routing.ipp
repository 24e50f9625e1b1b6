#include <kernelmill/define/typed/functions.hpp>
#include <kernelmill/define/typed/reductions.hpp>
#include <kernelmill/kernels/experts/routing.hpp>

namespace kernelmill::detail {

struct routing_kind {
    element_type logits{};
    bool normalizes = false;

    dynamic define() const {
        using enum element_type;
        dynamic kernel("choose_experts");
        auto const token = dynamic::dim("token");
        auto const expert = dynamic::dim("expert");
        auto const choice = dynamic::dim("choice");
        dynamic::value const score = kernel.variable("score", f32, {token, expert});
        dynamic::value const number = kernel.variable("number", i32, {token, expert});
        dynamic::value const rank = kernel.index(expert);
        kernel.for_each_workgroup({token}, [&] {
            // The sum makes -0 equal to 0.
            kernel.assign(score, cast(f32, kernel.tensor("logits", logits, {token, expert})) + 0);
            kernel.assign(number, cast(i32, rank));
            kernel.sort_descending(expert, score, {number});
            dynamic::value const share = exp(score - max(score, expert));
            kernel.scatter(kernel.tensor("experts", i32, {token, choice}), number, {choice = rank});
            kernel.scatter(kernel.tensor("weights", f32, {token, choice}),
                           share / sum(normalizes ? select(rank < kernel.extent(choice), share, 0) : share, expert),
                           {choice = rank});
        });
        return kernel;
    }
    bool operator==(routing_kind const&) const = default;
};

KERNELMILL_INLINE expert_choices choose_experts(launch_sequence& launches, view_data const& logits, std::int64_t top,
                                                bool normalizes) {
    expert_choices const made{launches.scratch(element_type::i32, {logits.extents[0], top}),
                              launches.scratch(element_type::f32, {logits.extents[0], top})};
    std::int64_t const width = power_above(logits.extents[1]);
    launches.add(routing_kind{logits.type, normalizes},
                 schedule{}.tile(dimension_value{"token", std::max<std::int64_t>(1, 1024 / width)}),
                 {view_argument("logits", logits), view_argument("experts", made.experts),
                  view_argument("weights", made.weights)});
    return made;
}

struct choice_sorting_kind {
    /// A workgroup counts the choices of the experts before its own, and then gives its own their rows.
    static dynamic define() {
        using enum element_type;
        dynamic kernel("sort_choices");
        auto const expert = dynamic::dim("expert");
        auto const token = dynamic::dim("token");
        auto const choice = dynamic::dim("choice");
        auto const row = dynamic::dim("row");
        auto const pair = dynamic::dim("pair");
        dynamic::value const own = kernel.tile_index(expert);
        dynamic::value const chooser = kernel.index(pair) / kernel.extent(choice);
        dynamic::value const which = kernel.index(pair) % kernel.extent(choice);
        dynamic::value const chosen =
            cast(u32, gather(kernel.tensor("experts", i32, {token, choice}), {token = chooser, choice = which}));
        dynamic::value const counts = kernel.variable("counts", i32, {pair});
        dynamic::value const rank = kernel.variable("rank", i32, {pair});
        dynamic::value const taken = kernel.variable("taken", i32, {});
        kernel.for_each_workgroup({tiles(1, expert)}, [&] {
            kernel.for_each(pair, [&] { kernel.assign(counts, counts + cast(i32, chosen < own)); });
            kernel.assign(taken, sum(counts, pair));
            kernel.for_each(pair, [&] {
                kernel.assign(rank, cast(i32, chosen == own));
                kernel.scan(pair, [&] { kernel.assign(rank, earlier(rank) + rank); });
                dynamic::value const place = select(chosen == own, taken + rank - 1, -1);
                kernel.scatter(kernel.tensor("tokens", i32, {row}), cast(i32, chooser), {row = place});
                dynamic::value const tells = chosen == own || (own == 0 && chosen >= kernel.extent(expert));
                kernel.scatter(kernel.tensor("rows", i32, {pair}), place,
                               {pair = select(tells, kernel.index(pair), ~0U)});
                kernel.assign(taken, taken + max(rank, pair));
            });
            kernel.store(kernel.tensor("ends", i32, {expert}), taken);
        });
        return kernel;
    }
    bool operator==(choice_sorting_kind const&) const = default;
};

KERNELMILL_INLINE sorted_choices sort_choices(launch_sequence& launches, view_data const& choices,
                                              std::int64_t experts) {
    using enum element_type;
    std::int64_t const pairs = choices.extents[0] * choices.extents[1];
    sorted_choices made{launches.scratch(i32, {experts}), launches.scratch(i32, {pairs}),
                        launches.scratch(i32, {pairs})};
    launches.add(choice_sorting_kind{}, schedule{}.tile(dimension_value{"pair", pairs > 1024 ? 2048 : 256}),
                 {view_argument("experts", choices), view_argument("ends", made.ends),
                  view_argument("tokens", made.tokens), view_argument("rows", made.rows)});
    made.rows.extents = choices.extents;
    return made;
}

struct weighted_sum_kind {
    element_type results{};
    element_type weights{};
    element_type y{};

    dynamic define() const {
        using enum element_type;
        dynamic kernel("add_results");
        auto const token = dynamic::dim("token");
        auto const choice = dynamic::dim("choice");
        auto const row = dynamic::dim("row");
        auto const n = dynamic::dim("n");
        dynamic::value const which = kernel.counter("which");
        auto const of_choice = [&](std::string_view name, element_type type) {
            return gather(kernel.tensor(name, type, {token, choice}),
                          {token = kernel.tile_index(token), choice = which});
        };
        dynamic::value const total = kernel.variable("total", f32, {n});
        kernel.for_each_workgroup({tiles(1, token), tiles(2048, n)}, [&] {
            kernel.for_each(
                which, 0, kernel.extent(choice),
                [&] {
                    dynamic::value const weight =
                        select(of_choice("rows", i32) < 0, 0, cast(f32, of_choice("weights", weights)));
                    kernel.assign(total, multiply_add(cast(f32, gather(kernel.tensor("results", results, {row, n}),
                                                                       {row = of_choice("rows", i32)})),
                                                      weight, total));
                },
                1, 4);
            kernel.store(kernel.tensor("y", y, {token, n}), cast(y, total));
        });
        return kernel;
    }
    bool operator==(weighted_sum_kind const&) const = default;
};

KERNELMILL_INLINE void add_results(launch_sequence& launches, view_data const& results, sorted_choices const& sorted,
                                   view_data const& weights, view_data const& y) {
    launches.add(weighted_sum_kind{results.type, weights.type, y.type}, {},
                 {view_argument("results", results), view_argument("rows", sorted.rows),
                  view_argument("weights", weights), view_argument("y", y)});
}

} // namespace kernelmill::detail
