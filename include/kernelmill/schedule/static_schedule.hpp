// Checks a schedule against a kernel's type, by the function that the generator uses.
#pragma once

#include <kernelmill/define/typed/kernel.hpp>
#include <kernelmill/schedule/check_tiling.hpp>
#include <kernelmill/schedule/choose_tiling.hpp>

namespace kernelmill::detail::typed {

/// The place of `Kind`, which the set has.
template <class Kind, class... Kinds>
constexpr int place_in(kind_set<Kinds...> /*set*/) {
    return static_cast<int>(place_among<Kind, Kinds...>);
}

template <class Value, class Summed>
struct factor {
    template <class... Own>
    static constexpr dimension_set bits([[maybe_unused]] auto all, kind_set<Own...> /*own*/) {
        return (dimension_set{0} | ... | only(typed::place_in<Own>(all)));
    }

    static constexpr operand_outline outline(auto dimensions) {
        return {element_type_of<typename Value::known::element>, bits(dimensions, typename Value::known::dimensions{}),
                typed::place_in<Summed>(dimensions)};
    }
};

template <class Contraction>
using left_factor = factor<typename Contraction::left, typename Contraction::summed>;
template <class Contraction>
using right_factor = factor<typename Contraction::right, typename Contraction::summed>;

template <class... Dimensions, class... Axes, class... Contractions>
constexpr kernel_outline outline_from([[maybe_unused]] kind_set<Dimensions...> dimensions, kind_set<Axes...> /*output*/,
                                      kind_set<Contractions...> /*contractions*/) {
    constexpr union_of<kind_set<>,
                       union_of<kind_set<left_factor<Contractions>>, kind_set<right_factor<Contractions>>>...>
        factors;
    kernel_outline outline;
    (outline.dimensions.push_back(Dimensions::name.view()), ...);
    (outline.output.push_back(typed::place_in<Axes>(dimensions)), ...);
    [&]<class... Factors>(kind_set<Factors...>) {
        (outline.operands.push_back(Factors::outline(dimensions)), ...);
    }(factors);
    (outline.products.push_back({typed::place_in<left_factor<Contractions>>(factors),
                                 typed::place_in<right_factor<Contractions>>(factors), Contractions::block}),
     ...);
    return outline;
}

template <class... Reduced, class... Parameters>
constexpr kernel_outline with_reduction(kernel_outline outline, [[maybe_unused]] auto dimensions,
                                        kind_set<Reduced...> /*reduced*/, kind_set<Parameters...> /*parameters*/) {
    if constexpr (sizeof...(Reduced) != 0) {
        using along = first_of<kind_set<Reduced...>>;
        using holders =
            union_of<std::conditional_t<Parameters::axes::template has<along>, kind_set<Parameters>, kind_set<>>...>;
        outline.reduced = typed::place_in<along>(dimensions);
        outline.reduces_rows = first_of<holders>::axis_names.back() == along::name.view();
    }
    return outline;
}

template <fixed_string Name, class... Stores>
kind_set<typename Stores::spanned...> spans_in(kernel<Name, Stores...> const&);

/// The dimensions that each store goes over.
template <class Kernel>
using spans_of = decltype(typed::spans_in(std::declval<Kernel>()));

/// What `outline_of` gives for the expanded kernel. A type does not hold its plain numbers, so inputs of contractions
/// that differ only in those count here as one; the generator checks again, and tells them apart.
template <class Kernel>
inline constexpr kernel_outline static_outline = typed::with_reduction(
    typed::outline_from(typename Kernel::dimensions{}, first_of<spans_of<Kernel>>{}, typename Kernel::contractions{}),
    typename Kernel::dimensions{}, typename Kernel::reduced{}, typename Kernel::parameters{});

template <class Spanned, class... Others>
constexpr bool all_span(kind_set<Others...> /*spans*/) {
    return ((Others::template within<Spanned> && Spanned::template within<Others>) && ...);
}

template <class Kernel, class Operand>
inline constexpr bool is_plain_factor =
    count_of<typename Operand::known::contractions> == 0 &&
    count_of<kinds_in<typename Kernel::outputs, typename Operand::known::parameters>> == 0;

/// If false, it may take several steps, and only generation knows which the schedule is for.
template <class Kernel, class... Contractions>
constexpr bool is_one_step(kind_set<Contractions...> /*contractions*/, target gpu) {
    using spanned = first_of<spans_of<Kernel>>;
    return typed::all_span<spanned>(spans_of<Kernel>{}) &&
           count_of<typename Kernel::reduced> <= (sizeof...(Contractions) == 0 ? 1 : 0) &&
           ((!spanned::template has<typename Contractions::summed> &&
             is_plain_factor<Kernel, typename Contractions::left> &&
             is_plain_factor<Kernel, typename Contractions::right> && Contractions::block != other_block) &&
            ...) &&
           (sizeof...(Contractions) < 2 || !choose_tiling(static_outline<Kernel>, describe(gpu), {}).refused);
}

constexpr refusal static_support(auto const* /*kind*/, target /*gpu*/, schedule const& /*wanted*/) { return {}; }

/// The type of a variable may be known only from its assignments.
template <int Left, int Right, int Block>
    requires(Left >= 0 && Right >= 0 && Block != other_block)
constexpr refusal static_support(has_product<Left, Right, Block> const* /*kind*/, target gpu, schedule const& wanted) {
    return check_support(describe(gpu), {static_cast<element_type>(Left), static_cast<element_type>(Right), Block},
                         wanted.options());
}

template <class... Kinds>
constexpr refusal static_support(kind_set<Kinds...> /*kinds*/, target gpu, schedule const& wanted) {
    refusal refused;
    ((refused = refused ? refused : typed::static_support(static_cast<Kinds const*>(nullptr), gpu, wanted)), ...);
    return refused;
}

template <class Kernel>
    requires Kernel::is_tile_program
constexpr refusal static_refusal(target gpu, schedule const& wanted) {
    return typed::static_support(typename Kernel::all_kinds{}, gpu, wanted);
}

template <class Kernel>
constexpr refusal static_refusal(target gpu, schedule const& wanted) {
    if (refusal const lacking = typed::static_support(typename Kernel::all_kinds{}, gpu, wanted)) {
        return lacking;
    }
    return typed::is_one_step<Kernel>(typename Kernel::contractions{}, gpu)
               ? choose_tiling(static_outline<Kernel>, describe(gpu), wanted).refused
               : check_ranges(static_outline<Kernel>, wanted);
}

template <std::size_t Length>
constexpr fixed_string<Length + 1> as_fixed_string(std::string_view text) {
    char letters[Length + 1]{};
    for (std::size_t at = 0; at < Length; ++at) {
        letters[at] = text[at];
    }
    return letters;
}

template <target Gpu, int Block>
inline constexpr auto multiplied_on = multiplied_types(describe(Gpu), Block);

template <target Gpu, int Block, std::size_t... Places>
mistake::it_has<Block, element_numbered<static_cast<int>(multiplied_on<Gpu, Block>[Places])>...>
    list_multiplied(std::index_sequence<Places...>);

template <target Gpu, int Block>
using offered_in_blocks =
    decltype(typed::list_multiplied<Gpu, Block>(std::make_index_sequence<multiplied_on<Gpu, Block>.size()>{}));

template <class Kernel, target Gpu, schedule Wanted>
auto check_schedule() {
    using enum refusal::cause;
    constexpr refusal refused = typed::static_refusal<Kernel>(Gpu, Wanted);
    constexpr auto dimension = as_fixed_string<refused.dimension.size()>(refused.dimension);
    constexpr std::int64_t need = refused.need;
    constexpr std::int64_t limit = refused.limit;
    constexpr offer_text offered =
        refused.why == lacks_path ? offered_paths(describe(Gpu), refused.dimension) : offer_text{};
    constexpr auto it_has = as_fixed_string<offered.size()>(offered.view());
    using finding = first_mistake<
        mistake_if<refused.why == lacks_types,
                   mistake::target_lacks_contraction<element_numbered<static_cast<int>(refused.types.a)>,
                                                     element_numbered<static_cast<int>(refused.types.b)>,
                                                     refused.types.block, offered_in_blocks<Gpu, 0>,
                                                     offered_in_blocks<Gpu, 16>, offered_in_blocks<Gpu, 32>>>,
        mistake_if<refused.why == lacks_path, mistake::target_lacks_path<dimension, it_has>>,
        mistake_if<refused.why == unknown_dimension, mistake::schedule_has_unknown_dimension<dimension>>,
        mistake_if<refused.why == tile_out_of_range, mistake::tile_out_of_range<dimension, need, limit>>,
        mistake_if<refused.why == waves_out_of_range, mistake::waves_out_of_range<dimension, need, limit>>,
        mistake_if<refused.why == stages_out_of_range, mistake::stages_out_of_range<need, limit>>,
        mistake_if<refused.why == split_out_of_range, mistake::split_out_of_range<need, limit>>,
        mistake_if<refused.why == cluster_out_of_range, mistake::cluster_out_of_range<dimension, need, limit>>,
        mistake_if<refused.why == unsplittable, mistake::kernel_cannot_be_split<Wanted.split()>>,
        mistake_if<refused.why == untileable, mistake::dimension_takes_no_tile<dimension, need>>,
        mistake_if<refused.why == indivisible_tile, mistake::tile_is_not_a_multiple<dimension, need, limit>>,
        mistake_if<refused.why == too_many_waves, mistake::too_many_waves<need, limit>>,
        mistake_if<refused.why == too_much_lds, mistake::schedule_exceeds_lds<need, limit>>,
        mistake_if<refused.why == too_many_registers, mistake::schedule_exceeds_registers<need, limit>>,
        mistake_if<refused.why == too_many_elements, mistake::too_many_elements_for_a_work_item<need, limit>>,
        mistake_if<refused.why == unlike_contractions, mistake::contractions_do_not_line_up<dimension>>>;
    static_assert(finding::wrong == static_cast<bool>(refused), "every cause of a refusal needs a mistake above");
    return finding{};
}

} // namespace kernelmill::detail::typed
